AC_PREREQ([2.69])
AC_INIT([nextrun], [0.2.0])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC([gcc-16 gcc cc])

# Autoconf 2.71 has no test for C23. Clang is accepted because the fuzzer needs it.
AC_MSG_CHECKING([whether $CC is GCC 16 or later, or Clang, and compiles C23])
saved_cflags=$CFLAGS
CFLAGS="-std=c23 $CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
  #if __STDC_VERSION__ < 202311L || (__GNUC__ < 16 && !defined __clang__)
  #error unsupported compiler
  #endif
  #include <stdckdint.h>
  constexpr int FACTOR = 2;]],
  [[int product = {}; return ckd_mul(&product, FACTOR, FACTOR);]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([nextrun is written in C23 and requires GCC 16 or later.
The compiler '$CC' is: $($CC --version | sed 1q)
Install GCC 16, or select it with CC=/path/to/gcc.])])
CFLAGS=$saved_cflags

AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_SEARCH_LIBS([cos], [m])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([iconv_open], [iconv])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([READLINE], [readline])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
AC_SEARCH_LIBS([acl_get_perm], [acl], [], [AC_MSG_ERROR([libacl is missing])])
AC_SEARCH_LIBS([csv_init], [csv], [], [AC_MSG_ERROR([libcsv is missing])])
AC_SEARCH_LIBS([readstat_parser_init], [readstat], [], [AC_MSG_ERROR([ReadStat is missing])])
AC_SEARCH_LIBS([zip_open_from_source], [zip], [], [AC_MSG_ERROR([libzip is missing])])
AC_SEARCH_LIBS([XML_ParserCreateNS], [expat], [], [AC_MSG_ERROR([Expat is missing])])
AC_SEARCH_LIBS([workbook_new_opt], [xlsxwriter], [], [AC_MSG_ERROR([libxlsxwriter is missing])])
AC_SEARCH_LIBS([utf8proc_map], [utf8proc], [], [AC_MSG_ERROR([utf8proc is missing])])
PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

# OpenBLAS must replace GSL's own CBLAS: if both are listed, the linker drops OpenBLAS.
AC_CHECK_LIB([openblas], [openblas_set_num_threads],
  [AC_DEFINE([HAVE_OPENBLAS], [1], [Define if GSL runs on OpenBLAS.])
   PKG_CONFIG="$PKG_CONFIG --define-variable=GSL_CBLAS_LIB=-lopenblas"])
PKG_CHECK_MODULES([GSL], [gsl >= 2.6])

AC_CACHE_CHECK([for run-time choice of vector instructions], [nextrun_cv_target_clones],
  [AC_LINK_IFELSE([AC_LANG_PROGRAM(
     [[__attribute__((target_clones("arch=x86-64-v3", "default")))
       static int one(void) { return 1; }]], [[return one();]])],
     [nextrun_cv_target_clones=yes], [nextrun_cv_target_clones=no])])
AS_IF([test "$nextrun_cv_target_clones" = yes],
  [AC_DEFINE([HAVE_TARGET_CLONES], [1], [Define if functions can be built for several CPUs.])])

# Automake drops from TESTS a variable that is computed by make, but keeps a substitution.
AC_SUBST([UNIT_SUITES], ['$(unit_suites)'])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
