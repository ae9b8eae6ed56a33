/* Spends its time in prologues and epilogues of every shape that libtcc has. */
long clock(void);

static void leaf_plain(void)
{
}

static void leaf_reals(double first, float second, int third)
{
}

static void leaf_variadic(int first, ...)
{
    char beyond_an_immediate[70000];
}

static void middle(int first, int second)
{
    leaf_plain();
    leaf_reals(1, 2, 3);
    leaf_variadic(1, 2);
}

int main(void)
{
    for (const long end = clock() + 300000; clock() < end;)
        for (int i = 0; i < 10000; i++)
            middle(i, i);
    return 0;
}
