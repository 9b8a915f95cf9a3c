/* Lets clang read our C as MSVC would, although only mingw's C library is at hand. That needs GNU
   extensions, so it is read first, and then they are taken away. */
#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#include <assert.h>
#include <basetsd.h>
#include <complex.h>
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <io.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <wchar.h>
#pragma pop_macro("_MSC_VER")

typedef float _Complex _Fcomplex;
typedef double _Complex _Dcomplex;
typedef long double _Complex _Lcomplex;

#undef __forceinline
#undef __has_attribute
#undef __has_builtin
#undef __has_c_attribute
#undef __has_cpp_attribute
#undef __GNUC__
#undef __clang__
#undef __SIZEOF_INT128__
#pragma GCC poison __attribute__ __int128 __int128_t __uint128_t __typeof__
#pragma GCC poison __builtin_expect __builtin_prefetch __builtin_clzll __builtin_ctzll
