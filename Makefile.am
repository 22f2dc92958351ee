# ncurses and readline each pass a feature macro of their own; _GNU_SOURCE covers them.
AM_CPPFLAGS = -I$(top_srcdir)/src -D_GNU_SOURCE -DHAVE_INLINE -DGSL_RANGE_CHECK_OFF \
	-DINSTALLED_SHARE='"$(pkgdatadir)"' -DSOURCE_SHARE='"$(abs_top_srcdir)/share"' \
	$(GSL_CFLAGS) $(JANSSON_CFLAGS) $(NCURSES_CFLAGS) $(READLINE_CFLAGS)
AM_CFLAGS = -std=c23 -pthread -fopenmp-simd -fno-math-errno -Wall -Wextra -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wvla -Wformat=2 $(WERROR)
LDADD = libnextrun.a $(GSL_LIBS) $(JANSSON_LIBS)

ARFLAGS = cr
EXTRA_DIST = bootstrap docs
DISTCLEANFILES = config.versions

include src/local.mk
include share/local.mk
include man/local.mk
include tests/local.mk
