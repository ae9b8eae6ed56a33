#include "work.h"

int main(int argc, char **argv)
{
    (void)argc;
    return !work(argv[1]);
}
