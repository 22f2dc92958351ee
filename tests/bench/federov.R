# Usage: Rscript federov.R 'LEVELS...' main|2fi RUNS D|A SEED...
# Prints the median criterion and CPU seconds of AlgDesign's optFederov at its defaults, over the
# seeds for which it finds a design. The seeds after the first stop once 20 s are spent.
args <- commandArgs(TRUE)
options(contrasts = c("contr.sum", "contr.poly"))
levels <- scan(text = args[1], quiet = TRUE)
candidates <- expand.grid(lapply(levels, function(q) factor(seq_len(q))))
model <- if (args[2] == "2fi") ~ .^2 else ~ .
invisible(loadNamespace("AlgDesign"))
values <- seconds <- numeric()
for (seed in as.integer(args[-(1:4)])) {
    set.seed(seed)
    time <- system.time(found <- try(silent = TRUE, AlgDesign::optFederov(
        model, candidates, nTrials = as.integer(args[3]), criterion = args[4])))
    if (inherits(found, "try-error")) next
    information <- crossprod(model.matrix(model, found$design))
    values <- c(values, if (args[4] == "D") determinant(information)$modulus
                        else sum(diag(solve(information))))
    seconds <- c(seconds, time[["user.self"]] + time[["sys.self"]])
    if (sum(seconds) > 20) break
}
if (length(values)) cat(sprintf("%.6f %.3f\n", median(values), median(seconds)))
