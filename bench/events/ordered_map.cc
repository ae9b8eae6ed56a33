#include "ordered_map.h"

#include <map>
#include <mutex>
#include <string>

struct ordered_map {
    struct entry {
        size_t size;
        std::string name;
        jts_code_kind kind;
        jts_tier tier;
        jts_addr function;
    };
    std::mutex lock;
    std::map<jts_addr, entry> entries;

    /* Returns the place for the new entry. */
    auto evict(jts_addr address, size_t size)
    {
        auto at = entries.lower_bound(address);
        if (at != entries.begin() && std::prev(at)->first + std::prev(at)->second.size > address)
            --at;
        while (at != entries.end() && at->first < address + size)
            at = entries.erase(at);
        return at;
    }
};

ordered_map *ordered_map_create(void)
{
    return new ordered_map;
}

void ordered_map_destroy(ordered_map *map)
{
    delete map;
}

void ordered_map_add(ordered_map *map, const jts_code *code)
{
    ordered_map::entry entry{code->size, code->name, code->kind, code->tier, code->function};
    const std::lock_guard guard(map->lock);
    map->entries.emplace_hint(map->evict(code->address, code->size), code->address,
                              std::move(entry));
}

bool ordered_map_lookup(ordered_map *map, jts_addr address, jts_code_info *info)
{
    const std::lock_guard guard(map->lock);
    auto at = map->entries.upper_bound(address);
    if (at == map->entries.begin())
        return false;
    const auto &[start, entry] = *--at;
    *info = {0, start, entry.size, entry.kind, entry.tier, entry.function, 0};
    return address - start < entry.size;
}

void ordered_map_move(ordered_map *map, jts_addr from, jts_addr to)
{
    const std::lock_guard guard(map->lock);
    auto node = map->entries.extract(from);
    node.key() = to;
    const auto place = map->evict(to, node.mapped().size);
    map->entries.insert(place, std::move(node));
}

void ordered_map_remove(ordered_map *map, jts_addr address)
{
    const std::lock_guard guard(map->lock);
    map->entries.erase(address);
}
