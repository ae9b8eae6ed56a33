-- Two hot loops, one in generated code alone and one that calls into libm.
local function collatz(limit)
    local steps = 0
    for start = 1, limit do
        local n = start
        while n ~= 1 do
            n = n % 2 == 0 and n / 2 or 3 * n + 1
            steps = steps + 1
        end
    end
    return steps
end

local function waves(count)
    local sum = 0
    for i = 1, count do
        sum = sum + math.sin(i) * math.cos(i)
    end
    return sum
end

print(collatz(300000), waves(5000000))
