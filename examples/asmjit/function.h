// One x64 function, assembled by asmjit and told to jitscope. It keeps no frame pointer.
#ifndef EXAMPLE_FUNCTION_H
#define EXAMPLE_FUNCTION_H

#include <asmjit/x86.h>
#include <jitscope/jitscope.h>

#include <vector>

// The private convention: arguments in r10 and xmm8, the result in r11 and the carry flag. Hook
// stubs save these and nothing else.
constexpr jts_site_options private_convention()
{
    jts_site_options site{};
    site.save = JTS_SAVE_DECLARED;
    site.live_at_entry.general = 1U << JTS_X64_R10;
    site.live_at_entry.vector = 1U << 8;
    site.live_at_entry.vector_bytes = 8;
    site.live_at_exit.general = 1U << JTS_X64_R11;
    site.live_at_exit.flags = true;
    return site;
}

class Function
{
  public:
    // Starts with the entry site. The code will run at `address`.
    Function(jts_runtime *owner, const jts_site_options &site, jts_addr address);

    asmjit::x86::Assembler as;

    // What is assembled next belongs to this source line.
    void line(uint32_t number);

    // Takes stack, or with a negative size gives it back. The flags stay.
    void take_stack(int32_t bytes);

    // Writes the code, `capacity` bytes at most, and registers it. Gives the first error met.
    jts_status finish(const char *name, const char *file, size_t capacity);

  private:
    jts_runtime *runtime;
    asmjit::CodeHolder holder;
    jts_code code{};
    jts_status status;
    int32_t stack_bytes = 8;
    std::vector<jts_frame_step> steps;
    std::vector<jts_line> lines;
};

#endif
