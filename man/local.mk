# The manual's reference part is printed from the command table.
noinst_PROGRAMS = man/reference
man_reference_SOURCES = man/reference.c
nodist_man1_MANS = man/nextrun.1
man/nextrun.1: man/head.roff man/reference$(EXEEXT) man/tail.roff
	$(AM_V_GEN){ sed 's/[@]VERSION@/$(VERSION)/' $(srcdir)/man/head.roff && man/reference && \
		cat $(srcdir)/man/tail.roff; } >$@.tmp && mv $@.tmp $@
CLEANFILES = man/nextrun.1
EXTRA_DIST += man/head.roff man/tail.roff
