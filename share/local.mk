gpdatadir = $(pkgdatadir)/data/gp
dist_gpdata_DATA = \
	share/data/gp/README \
	share/data/gp/canadian_weather.csv \
	share/data/gp/catalogue.csv \
	share/data/gp/cattle.csv \
	share/data/gp/cd4.csv \
	share/data/gp/chickweight.csv \
	share/data/gp/growth.csv \
	share/data/gp/medfly25.csv \
	share/data/gp/orthodont.csv \
	share/data/gp/pbcseq.csv \
	share/data/gp/sleepstudy.csv \
	share/data/gp/theoph.csv

factorialdatadir = $(pkgdatadir)/data/factorial
dist_factorialdata_DATA = \
	share/data/factorial/README \
	share/data/factorial/cast-fatigue.csv \
	share/data/factorial/catalogue.csv \
	share/data/factorial/chemreact.csv \
	share/data/factorial/npk.csv \
	share/data/factorial/oats.csv \
	share/data/factorial/poisons.csv \
	share/data/factorial/reactor.csv \
	share/data/factorial/tire-tread.csv \
	share/data/factorial/toothgrowth.csv \
	share/data/factorial/warpbreaks.csv \
	share/data/factorial/wool.csv \
	share/data/factorial/yarn.csv

lessondir = $(pkgdatadir)/lessons
dist_lesson_DATA = \
	share/lessons/1-posterior.txt \
	share/lessons/2-timing.txt \
	share/lessons/3-annealing.txt \
	share/lessons/4-sequential.txt \
	share/lessons/5-orthogonal.txt \
	share/lessons/6-prior.txt

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = share/completion/nextrun
