#include "function.h"

Function::Function(jts_runtime *owner, const jts_site_options &site, jts_addr address)
    : runtime(owner)
{
    holder.init(asmjit::Environment(asmjit::Arch::kX64), address);
    holder.attach(&as);
    code.address = address;
    uint8_t bytes[JTS_SITE_MAX_BYTES];
    status = jts_emit_entry_site(runtime, &site, bytes, sizeof bytes, address, &code.entry_site);
    as.embed(bytes, code.entry_site.size);
}

void Function::line(uint32_t number)
{
    // The entry site belongs to the first line.
    lines.push_back({lines.empty() ? 0 : static_cast<uint32_t>(as.offset()), number});
}

void Function::take_stack(int32_t bytes)
{
    as.lea(asmjit::x86::rsp, asmjit::x86::ptr(asmjit::x86::rsp, -bytes));
    stack_bytes += bytes;
    const auto offset = static_cast<int32_t>(as.offset() - code.entry_site.size);
    steps.push_back({offset, JTS_FRAME_CFA, JTS_X64_RSP, stack_bytes});
}

jts_status Function::finish(const char *name, const char *file, size_t capacity)
{
    if (status != JTS_OK)
        return status;
    if (holder.relocateToBase(code.address) != asmjit::kErrorOk || holder.codeSize() > capacity)
        return JTS_ERR_TOO_SMALL;

    jts_frame frame{};
    frame.steps = steps.data();
    frame.count = steps.size();
    code.name = name;
    code.size = holder.codeSize();
    code.file = file;
    code.line = lines.empty() ? 0 : lines.front().line;
    code.frame = &frame;
    code.lines = lines.data();
    code.line_count = lines.size();
    status = jts_machine_write_code(jts_runtime_machine(runtime), code.address,
                                    holder.textSection()->data(), code.size);
    if (status == JTS_OK)
        status = jts_code_added(runtime, &code);
    code.frame = nullptr;
    return status;
}
