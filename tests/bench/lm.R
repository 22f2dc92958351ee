# Prints the CPU seconds that R takes to read FILE and fit all two-factor interactions, with their
# standard errors. R's own start-up is left out.
options(contrasts = c("contr.sum", "contr.poly"))
seconds <- system.time({
    d <- read.csv(commandArgs(TRUE)[1])
    for (column in setdiff(names(d), "y")) d[[column]] <- factor(d[[column]])
    fit <- summary(lm(y ~ .^2, d))
})
cat(seconds[["user.self"]] + seconds[["sys.self"]])
