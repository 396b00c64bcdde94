a.o b\ c.o: a.c \
  x\#.h y$$.h c\:d.h
# comment
x.h:
