load "my file.csv" subject=id separator=tab header=no; grid 0:21:1  # a comment
set kernel=se noise=0.15 forbid=3,5..7 criterion=D
design subjects=5 visits=3 method=exact seconds=2
model factorial; factors A:2 temp:150,175; terms A B A:B
plot variance to="a ""b"".png"; export design batch.csv overwrite=yes
