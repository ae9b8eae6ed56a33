/* Three small jobs for the profiler to tell apart. With no headers, it compiles on every ISA. */
int printf(const char *format, ...);

enum { SIEVE_SIZE = 10000000, SORT_SIZE = 1000000, BOARD_SIZE = 12 };

static char composite[SIEVE_SIZE];
static unsigned numbers[SORT_SIZE];
static int queens[BOARD_SIZE];

static void strike_multiples(int prime)
{
    for (int i = 2 * prime; i < SIEVE_SIZE; i += prime)
        composite[i] = 1;
}

static int count_primes(void)
{
    int count = 0;
    for (int i = 2; i < SIEVE_SIZE; i++) {
        if (!composite[i]) {
            count++;
            strike_multiples(i);
        }
    }
    return count;
}

static void swap(unsigned *a, unsigned *b)
{
    const unsigned kept = *a;
    *a = *b;
    *b = kept;
}

static int partition(unsigned *items, int count)
{
    int smaller = 0;
    for (int i = 0; i < count - 1; i++)
        if (items[i] < items[count - 1])
            swap(&items[i], &items[smaller++]);
    swap(&items[smaller], &items[count - 1]);
    return smaller;
}

static void quicksort(unsigned *items, int count)
{
    while (count > 1) {
        const int middle = partition(items, count);
        quicksort(items, middle);
        items += middle + 1;
        count -= middle + 1;
    }
}

static unsigned find_median(void)
{
    unsigned seed = 1;
    for (int i = 0; i < SORT_SIZE; i++)
        numbers[i] = seed = seed * 1664525 + 1013904223;
    quicksort(numbers, SORT_SIZE);
    return numbers[SORT_SIZE / 2];
}

static int is_safe(int row, int column)
{
    for (int above = 0; above < row; above++) {
        const int across = queens[above] - column;
        if (across == 0 || across == row - above || across == above - row)
            return 0;
    }
    return 1;
}

static int place_queens(int row)
{
    if (row == BOARD_SIZE)
        return 1;
    int solutions = 0;
    for (int column = 0; column < BOARD_SIZE; column++) {
        if (is_safe(row, column)) {
            queens[row] = column;
            solutions += place_queens(row + 1);
        }
    }
    return solutions;
}

int main(void)
{
    printf("%d primes below %d\n", count_primes(), SIEVE_SIZE);
    printf("%u is the median of %d numbers\n", find_median(), SORT_SIZE);
    printf("%d ways to place %d queens\n", place_queens(0), BOARD_SIZE);
    return 0;
}
