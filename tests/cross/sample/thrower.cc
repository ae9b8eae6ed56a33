#include <stdexcept>

extern "C" bool throw_and_catch(void)
{
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        return true;
    }
}
