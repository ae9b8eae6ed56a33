/* Spends 60, 30 and 10% of its CPU time in three functions, whose frames differ on ARM and x86. */
long clock(void);
int atoi(const char *text);

static long deadline;

/* By the clock, since the same loop runs at different speeds at different addresses. */
#define SPIN(tenths)                                                                               \
    for (deadline += (tenths)*1130; clock() < deadline;)                                           \
        for (int i = 0; i < 20000; i++)                                                            \
            ;

typedef struct pair {
    int values[8];
} pair;

static void sixty(void)
{
    SPIN(6)
}

static pair thirty(double real, int whole)
{
    SPIN(3)
    return (pair){{whole + (real > 0)}};
}

void ten(int first, ...)
{
    SPIN(first)
}

static void left(void)
{
    sixty();
}

static void right(float real)
{
    thirty(real, 1);
    ten(1);
}

int main(int argc, char **argv)
{
    deadline = clock();
    for (const long end = deadline + 1000L * atoi(argv[argc - 1]); deadline < end;) {
        left();
        right(1);
    }
    return 0;
}
