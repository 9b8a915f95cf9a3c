"""What libraries do to SimPy. Each returns the makers of an environment and of a resource."""

from fractions import Fraction
from functools import wraps


def added_attributes(simpy):
    class Site(simpy.Environment):
        def __init__(self):
            super().__init__()
            self.name = "site"

    class Desk(simpy.Resource):
        def __init__(self, env):
            self.name = "desk"
            super().__init__(env)

    return Site, Desk


def overridden_step_and_schedule(simpy):
    class Traced(simpy.Environment):
        def step(self):
            super().step()

        def schedule(self, event, priority=1, delay=0):
            super().schedule(event, priority, delay)

    return Traced, simpy.Resource


def queue_read_at_each_step(simpy):
    class Traced(simpy.Environment):
        def step(self):
            self.coming = self._queue[0] if self._queue else None
            super().step()

    return Traced, simpy.Resource


def wrapped_resource_methods(simpy):
    def monitored(env):
        resource = simpy.Resource(env)

        def wrap(method):
            @wraps(method)
            def wrapper(*args):
                resource.sample = env.now, len(resource.queue)
                return method(*args)

            return wrapper

        for name in "request", "release", "_do_put", "_do_get", "_trigger_put", "_trigger_get":
            setattr(resource, name, wrap(getattr(resource, name)))
        return resource

    return simpy.Environment, monitored


def dictionaries_in_use(simpy):
    def opened(instance):
        vars(instance).update(name="opened")
        return instance

    return lambda: opened(simpy.Environment()), lambda env: opened(simpy.Resource(env))


def attribute_hooks(simpy):
    class Hooked:
        def __setattr__(self, name, value):
            super().__setattr__(name, value)

    class Site(Hooked, simpy.Environment):
        pass

    class Desk(Hooked, simpy.Resource):
        pass

    return Site, Desk


def counter_on_the_class(simpy):
    class Desk(simpy.Resource):
        requests = 0

        def request(self):
            Desk.requests += 1
            return super().request()

    return simpy.Environment, Desk


def fraction_times(simpy):
    class Exact(simpy.Environment):
        def timeout(self, delay):
            return simpy.Timeout(self, Fraction(int(delay * 64), 64))

    return Exact, simpy.Resource
