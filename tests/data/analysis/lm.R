# Writes lm.json: R's least squares on the bundled experiments. From this folder: Rscript lm.R
options(contrasts = c("contr.sum", "contr.poly"))
numbers <- function(x) sprintf("[%s]", paste(sprintf("%.14g", x), collapse = ","))

case <- function(name, response, terms, log = FALSE) {
    d <- read.csv(sprintf("../../../share/data/factorial/%s.csv", name))
    columns <- setdiff(names(d), response)
    for (column in columns) {
        x <- d[[column]]
        d[[column]] <- factor(x, if (is.numeric(x)) sort(unique(x)) else unique(x))
    }
    factors <- setdiff(columns, "block")
    model <- sprintf("(%s)%s", paste(factors, collapse = "+"), if (terms == "2fi") "^2" else "")
    if ("block" %in% columns) model <- paste("block +", model)
    fit <- lm(paste(sprintf(if (log) "log(%s)" else "%s", response), "~", model), d)

    # R varies an interaction's first factor fastest, and u its last.
    term <- attr(model.matrix(fit), "assign")
    labels <- c("mean", attr(terms(fit), "term.labels"))
    order <- unlist(lapply(which(labels != "block"), function(t) {
        at <- which(term == t - 1)
        pair <- strsplit(labels[t], ":")[[1]]
        if (length(pair) == 2) c(t(matrix(at, nlevels(d[[pair[1]]]) - 1))) else at
    }))
    table <- anova(fit)
    first <- if ("block" %in% columns) NULL else predict(fit, d[1, ], interval = "prediction")
    sprintf(paste0('{"commands": "load %s%s; terms %s; prior flat",\n "mean": %s,\n "sd": %s,\n',
                   ' "squares": %s,\n "p": %s,\n "run": "%s", "prediction": %s}'),
            name, if (log) " transform=log" else "", terms, numbers(coef(fit)[order]),
            numbers(sqrt(diag(vcov(fit)))[order]), numbers(table$`Sum Sq`),
            numbers(head(table$`Pr(>F)`, -1)), paste(sapply(d[1, factors], as.character), collapse = ","),
            numbers(if (log) exp(first) else first))
}

cases <- c(case("reactor", "y", "2fi"), case("cast-fatigue", "y", "main"), case("npk", "yield", "2fi"),
           case("wool", "cycles", "2fi", TRUE), case("poisons", "time", "2fi"),
           case("warpbreaks", "breaks", "2fi"), case("toothgrowth", "len", "2fi"))
writeLines(c("[", paste(cases, collapse = ",\n"), "]"), "lm.json")
