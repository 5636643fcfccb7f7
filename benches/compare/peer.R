# The R packages' side of each comparison. Arcs go to standard output, one "from,to" to a line.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(path) read.csv(path, colClasses = "factor", na.strings = "", check.names = FALSE)
varying <- function(table) table[sapply(table, nlevels) > 1]
emit <- function(rows) write.table(rows, sep = ",", quote = FALSE, row.names = FALSE, col.names = FALSE)
bde <- list(score = "bde", iss = 1)
set.seed(1)

switch(arguments[1],
  tabu = emit(arcs(tabu(varying(read(arguments[2])), score = "bde", iss = 1))),
  bootstrap = {
    strengths <- boot.strength(varying(read(arguments[2])), R = 200, algorithm = "hc", algorithm.args = bde)
    write.csv(strengths, arguments[3], quote = FALSE, row.names = FALSE)
    emit(arcs(cextend(averaged.network(strengths), strict = FALSE)))
  },
  em = {
    fit <- structural.em(read(arguments[2]), return.all = TRUE)
    write.csv(fit$imputed, arguments[3], quote = FALSE, row.names = FALSE)
    emit(arcs(fit$dag))
  },
  shd = {
    truth <- bn.net(read.bif(arguments[2]))
    learned <- empty.graph(nodes(truth))
    arcs(learned) <- as.matrix(read.csv(arguments[3], header = FALSE, colClasses = "character"))
    cat(shd(learned, truth))
  },
  extend = {
    class <- empty.graph(names(read.csv(arguments[2], nrows = 1)))
    arcs(class) <- as.matrix(read.csv(arguments[3], header = FALSE, colClasses = "character"))
    emit(arcs(cextend(class)))
  },
  bidag = {
    set.seed(as.integer(arguments[3]))
    table <- read.csv(arguments[2])
    score <- BiDAG::scoreparameters("bge", table)
    space <- BiDAG::iterativeMCMC(score, startspace = amat(skeleton(pc.stable(table))), verbose = FALSE)$endspace
    shares <- as.matrix(BiDAG::edgep(BiDAG::orderMCMC(score, MAP = FALSE, chainout = TRUE, startspace = space)))
    write.csv(as.data.frame(as.table(shares)), arguments[4], row.names = FALSE)
  },
  glm = {
    # Families a second. The columns are in turn normal, binary and Poisson.
    table <- as.matrix(read.csv(arguments[2]))
    families <- list(gaussian(), binomial(), poisson())
    fit <- function(parents, child) glm.fit(cbind(1, table[, parents]), table[, child], family = families[[(child - 1) %% 3 + 1]])$aic
    of_child <- function(child) lapply(0:as.integer(arguments[3]), function(size) combn(seq_len(ncol(table))[-child], size, fit, child = child))
    seconds <- system.time(fits <- unlist(lapply(seq_len(ncol(table)), of_child)))[["elapsed"]]
    cat(length(fits) / seconds)
  },
  truth = emit(arcs(read.bif(arguments[2]))),
  predict = {
    # The exact conditional of each target given all the other columns, from the tabu network.
    test <- read(arguments[3])
    train <- as.data.frame(Map(factor, read(arguments[2]), lapply(test, levels)))
    fit <- bn.fit(tabu(train, score = "bde", iss = 1), train, method = "bayes", iss = 1)
    loss <- function(target) {
      with_state <- function(state) logLik(fit, `[[<-`(test, target, value = factor(state, levels(test[[target]]))), by.sample = TRUE)
      joint <- sapply(levels(test[[target]]), with_state)
      mean(log(rowSums(exp(joint))) - joint[cbind(seq_len(nrow(test)), as.integer(test[[target]]))])
    }
    cat(mean(sapply(arguments[-(1:3)], loss)))
  }
)
