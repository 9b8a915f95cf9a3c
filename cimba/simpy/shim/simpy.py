"""With this directory on the module path, `import simpy` gives `cimba.simpy`."""

import sys

from cimba.simpy import install

if __name__ == "simpy":
    del sys.modules[__name__]
    install()
