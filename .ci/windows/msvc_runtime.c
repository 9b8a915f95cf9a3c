/* NumPy's static libraries are built with MSVC, and expect this of its run time. */
int _fltused = 1;
