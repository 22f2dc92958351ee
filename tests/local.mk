check_PROGRAMS = tests/unit-tests
tests_unit_tests_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests $(CHECK_CFLAGS) \
	-DTEST_DATA='"$(abs_top_srcdir)/tests/data"'
tests_unit_tests_LDADD = $(LDADD) $(CHECK_LIBS)
tests_unit_tests_SOURCES = \
	tests/fuzz/targets.c \
	tests/fuzz/targets.h \
	tests/support/runner.c \
	tests/support/suite.h \
	tests/support/test_session.c \
	tests/support/test_session.h \
	tests/unit/analysis_aliases.c \
	tests/unit/analysis_anova.c \
	tests/unit/analysis_choices.c \
	tests/unit/analysis_corrections.c \
	tests/unit/analysis_mixed.c \
	tests/unit/analysis_noise.c \
	tests/unit/analysis_posterior.c \
	tests/unit/analysis_reference.c \
	tests/unit/analysis_remap.c \
	tests/unit/analysis_saturated.c \
	tests/unit/analysis_session.c \
	tests/unit/analysis_session.h \
	tests/unit/analysis_study.c \
	tests/unit/arms_commands.c \
	tests/unit/arms_posterior.c \
	tests/unit/base.c \
	tests/unit/complete.c \
	tests/unit/design_arms.c \
	tests/unit/design_criteria.c \
	tests/unit/design_dropout.c \
	tests/unit/design_oracle.c \
	tests/unit/design_oracle.h \
	tests/unit/design_search.c \
	tests/unit/editor_whole_plots.c \
	tests/unit/fit_curves.c \
	tests/unit/fit_estimates.c \
	tests/unit/fit_likelihood.c \
	tests/unit/fit_mean.c \
	tests/unit/fit_outliers.c \
	tests/unit/fit_population.c \
	tests/unit/fit_support.c \
	tests/unit/fit_support.h \
	tests/unit/gp_corrections.c \
	tests/unit/io_layouts.c \
	tests/unit/io_mutations.c \
	tests/unit/io_replacement.c \
	tests/unit/io_replay.c \
	tests/unit/io_statistics.c \
	tests/unit/io_storage.c \
	tests/unit/io_table.c \
	tests/unit/io_unsaved.c \
	tests/unit/io_workbook.c \
	tests/unit/plot.c \
	tests/unit/plot_difference.c \
	tests/unit/pool.c \
	tests/unit/provenance.c \
	tests/unit/search_algebra.c \
	tests/unit/search_aliasing.c \
	tests/unit/search_design.c \
	tests/unit/search_oracle.c \
	tests/unit/search_oracle.h \
	tests/unit/search_regular.c \
	tests/unit/stats_power.c \
	tests/unit/surface_model.c \
	tests/unit/surface_optimum.c \
	tests/unit/surface_search.c \
	tests/unit/trial_power.c

test_scripts = \
	tests/examples.sh \
	tests/layers.sh \
	tests/lessons.sh \
	tests/main-job.sh \
	tests/manual.sh \
	tests/screen/arms.sh \
	tests/screen/columns.sh \
	tests/screen/dashboard.sh \
	tests/screen/main_job.sh \
	tests/screen/plain.sh \
	tests/screen/teaching.sh \
	tests/screen/terminal.sh \
	tests/screen/unsaved.sh \
	tests/threads.sh \
	tests/transcripts/core-commands.txt \
	tests/transcripts/design-planning.txt \
	tests/transcripts/design-stages.txt \
	tests/transcripts/factorial-analysis.txt \
	tests/transcripts/factorial-bench.txt \
	tests/transcripts/factorial-corrections.txt \
	tests/transcripts/factorial-inference.txt \
	tests/transcripts/factorial-later-files.txt \
	tests/transcripts/factorial-regions.txt \
	tests/transcripts/factorial-responses.txt \
	tests/transcripts/factorial-search.txt \
	tests/transcripts/factorial-teaching.txt \
	tests/transcripts/factorial-ties.txt \
	tests/transcripts/file-conventions.txt \
	tests/transcripts/files.txt \
	tests/transcripts/gp-arms.txt \
	tests/transcripts/gp-corrections.txt \
	tests/transcripts/gp-fit.txt \
	tests/transcripts/gp-later-files.txt \
	tests/transcripts/gp-power.txt \
	tests/transcripts/gp-simulate.txt \
	tests/transcripts/hard-cases.txt \
	tests/transcripts/help.txt \
	tests/transcripts/launch.txt \
	tests/transcripts/limits.txt \
	tests/transcripts/old-studies.txt \
	tests/transcripts/plots.txt \
	tests/transcripts/preset-covariance.txt \
	tests/transcripts/region-strategies.txt \
	tests/transcripts/report-privacy.txt \
	tests/transcripts/report.txt \
	tests/transcripts/saving.txt \
	tests/transcripts/split-plots.txt \
	tests/transcripts/surface-design.txt \
	tests/transcripts/text.txt \
	tests/transcripts/trial-design.txt

# Each suite named by a TEST(suite, name) is a test of its own, tests/unit/SUITE.suite, so that
# suites run in parallel.
unit_suites != find '$(srcdir)/tests/unit' -name '*.c' -exec sed -n \
	's|^ *TEST( *\([A-Za-z0-9_]*\).*|tests/unit/\1.suite|p' {} + | sort -u
$(unit_suites): tests/unit-tests$(EXEEXT)
.PHONY: $(unit_suites)

if !HAVE_CHECK
$(tests_unit_tests_OBJECTS): report-missing-check
report-missing-check:
	@echo 'The tests require Check 0.13 or later: install it and run configure again.' >&2; exit 1
endif

TESTS = @UNIT_SUITES@ $(test_scripts)
TEST_EXTENSIONS = .suite .sh .txt
SUITE_LOG_COMPILER = sh -c 'CK_RUN_SUITE=$$(basename "$$0" .suite) exec tests/unit-tests'
SH_LOG_COMPILER = bash
TXT_LOG_COMPILER = bash $(top_srcdir)/tests/support/transcript.sh
AM_TESTS_ENVIRONMENT = NEXTRUN='$(abs_top_builddir)/nextrun' TOP='$(abs_top_srcdir)'; \
	export NEXTRUN TOP;

EXTRA_DIST += $(test_scripts) tests/bench tests/data tests/fuzz/run.sh tests/fuzz/seeds \
	tests/installed.sh tests/screen/support.sh tests/support/transcript.sh

EXTRA_PROGRAMS = tests/fuzzer
tests_fuzzer_SOURCES = tests/fuzz/entry.c tests/fuzz/targets.c
tests_fuzzer_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests
tests_fuzzer_LDFLAGS = -fsanitize=fuzzer

installcheck-local:
	bash $(top_srcdir)/tests/installed.sh '$(DESTDIR)$(bindir)/nextrun'

# `make bench BENCH='design files'` runs only those.
BENCH = *.sh
bench: all
	@$(AM_TESTS_ENVIRONMENT) cd "$$TOP/tests/bench" && status=0 && for area in $(BENCH); do \
		bash "$$PWD/$${area%.sh}.sh" || status=1; echo; \
	done; exit $$status
.PHONY: bench
