"""The one reader of users' source. Twins, the compiler and the process graph all build on it."""
