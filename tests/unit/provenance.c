/* Tests the design provenance reported in the methods paragraph. */
#include "support/test_session.h"

#include "report/common/methods.h"

#include <string.h>

static const char outdated_notice[] = "made before the latest changes";

#define GP_SETUP "grid 0:6:1; set kernel=se variance=1 length=2 noise=0.1; observe a@0:1,3:2; "
#define GP_DESIGN GP_SETUP "design subjects=2 visits=2"
#define FACTORIAL_SETUP "model factorial; factors 2^3; set noise=1; observe 000:1 011:2 101:4; "
#define FACTORIAL_DESIGN FACTORIAL_SETUP "design runs=5"

static const char *get_methods(const Session *session)
{
    const Study *study = session_get_study(session);
    return (study->model == MODEL_GP ? gp_format_methods : factorial_format_methods)(pool, study);
}

/* Also asserts that the saved study and the replayed script give the same paragraph. */
static const char *get_methods_after(const char *commands)
{
    Session *original = create_test_session(1), *opened = create_test_session(1),
            *replayed = create_test_session(1);
    run_test_command(original, "%s; save s.json overwrite=yes; export script s.nr", commands);
    run_test_command(opened, "open s.json");
    run_test_command(replayed, "source s.nr");
    const char *methods = get_methods(original);
    ck_assert_str_eq(get_methods(opened), methods);
    ck_assert_str_eq(get_methods(replayed), methods);
    return methods;
}

TEST(provenance, names_the_method_and_its_outcome)
{
    static const struct {
        const char *commands, *expected;
    } cases[] = {
        {GP_DESIGN "; set method=exact", "by simulated annealing with a final local search"},
        {GP_DESIGN " method=exact", "by exact search, which proved it optimal."},
        {GP_DESIGN " method=paper seconds=0.02", "by simulated annealing, run with a time limit."},
        {GP_DESIGN " method=paper pause=yes; resume stop=yes",
         "annealing, which was stopped early."},
        {GP_DESIGN " method=paper pause=yes; step; resume", "by simulated annealing. "},
        {GP_DESIGN " criterion=information", "criterion was to maximise the mutual information"},
        {GP_DESIGN "; set criterion=mean",
         "criterion was to minimise the average posterior variance of the subjects'"},
        {GP_DESIGN "; evaluate 0,6 keep=yes; set gap=2", "was given by hand."},
        {GP_DESIGN "; evaluate 0,6", "was found by"},
        {FACTORIAL_DESIGN " seconds=0.02", "was found by search, "},
        {FACTORIAL_DESIGN "; evaluate 000 111 keep=yes", "was given by hand."},
        {FACTORIAL_DESIGN "; orthogonal", "constructed to be orthogonal."},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *methods = get_methods_after(cases[i].commands);
        ck_assert_msg(strstr(methods, cases[i].expected) && !strstr(methods, outdated_notice),
                      "%s: %s", cases[i].commands, methods);
    }
}

TEST(provenance, a_design_is_outdated_only_by_a_change_to_its_inputs)
{
    static const struct {
        const char *commands;
        bool is_outdated;
    } cases[] = {
        {GP_DESIGN "; set pace=1 cooling=0.5 visit_cost=3; seed 9", false},
        {GP_DESIGN "; set gap=2; set gap=0; grid 0:6:1; plan", false},
        {GP_DESIGN "; model factorial; factors 2^2; terms 2fi; model gp", false},
        {GP_DESIGN " criterion=information; set target=area", false},
        {GP_DESIGN "; set target=area", true},
        {GP_DESIGN "; set noise=0.2", true},
        {GP_DESIGN "; grid 0:8:1", true},
        {GP_DESIGN "; plan; correct a@3:5", true},
        {GP_DESIGN "; plan; observe b@1:1", true},
        {GP_SETUP "design budget=6; set visit_cost=3", true},
        {FACTORIAL_DESIGN "; set pace=1 best=lowest; terms main; plan", false},
        {FACTORIAL_SETUP
         "prior sd=2; prior order=1 sd=1; prior A mean=1; forbid A=1 B=1; design runs=5",
         false},
        {FACTORIAL_DESIGN "; terms 2fi", true},
        {FACTORIAL_DESIGN "; prior sd=3", true},
        {FACTORIAL_DESIGN "; forbid A=1 B=1", true},
        {FACTORIAL_DESIGN "; correct run=1 y=7; set pace=1", true},
        {FACTORIAL_SETUP "orthogonal; set noise=2", false},
        {FACTORIAL_SETUP "orthogonal; terms 2fi", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg((strstr(get_methods_after(cases[i].commands), outdated_notice) != nullptr) ==
                          cases[i].is_outdated,
                      "%s", cases[i].commands);
}

TEST(provenance, a_malformed_origin_is_refused)
{
    Session *session = create_test_session(1);
    run_test_command(session, GP_SETUP);
    ck_assert(!try_test_command(session, "evaluate 0,1 keep=yes origin=searched"));
    ck_assert(strstr(error.message, "origin must be KIND,"));
    ck_assert(!try_test_command(
        session, "evaluate 0,1 origin=searched,timed,anneal,D,given,0000000000000001"));
    ck_assert(strstr(error.message, "the criterion in origin"));
    ck_assert(!try_test_command(session, "evaluate 0,1 origin=searched,timed,anneal,kl,given,1"));
    ck_assert(strstr(error.message, "16 hexadecimal digits"));
}
