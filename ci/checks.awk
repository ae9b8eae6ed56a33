# Joins the conformance results (ISA, runner, check, result) into one table, with a row for each ISA
# and runner and a column for each check. Where a check ran in several forms, a failure outranks a
# pass, and a pass outranks "not checked".
BEGIN {
    FS = "\t"
    rank["not checked"] = 1
    rank["pass"] = 2
    rank["fail"] = 3
}

{
    row = sprintf("%-6s %-16s", $1, $2)
    if (!(row in has_row)) {
        has_row[row]
        rows[++row_count] = row
    }
    if (!($3 in has_column)) {
        has_column[$3]
        columns[++column_count] = $3
    }
    if (rank[$4] > rank[result[row, $3]])
        result[row, $3] = $4
}

END {
    print "\nConformance checks (- is not checked)"
    for (c = 1; c <= column_count; c++)
        printf "  %2d  %s\n", c, columns[c]
    printf "\n%-6s %-16s", "ISA", "runner"
    for (c = 1; c <= column_count; c++)
        printf " %4d", c
    print ""
    fflush()
    for (r = 1; r <= row_count; r++) {
        line = rows[r]
        for (c = 1; c <= column_count; c++) {
            cell = result[rows[r], columns[c]]
            line = line sprintf(" %4s", cell == "pass" ? "ok" : cell == "fail" ? "FAIL" : "-")
        }
        print line | "sort"
    }
    close("sort")
}
