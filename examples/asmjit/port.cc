// The adapter for `jitscope check --target x64 --port asmjit-port.so`.
#include "function.h"

#include <jitscope/check.h>

static jts_status compile(const jts_port *port, const jts_probe *probe)
{
    Function function(probe->runtime, port->site, probe->address);
    if (probe->framed)
        function.take_stack(24);
    function.as.embed(probe->body, probe->body_size);
    if (probe->framed)
        function.take_stack(-24);
    function.as.ret();
    return function.finish(probe->name, nullptr, JTS_PROBE_MAX_BYTES);
}

static constexpr jts_port describe()
{
    jts_port port{};
    port.version = JTS_PORT_VERSION;
    port.name = "asmjit";
    port.isa = JTS_ISA_X64;
    port.offers = JTS_OFFERS_ALL;
    port.site = private_convention();
    port.compile = compile;
    return port;
}

const jts_port jts_check_port = describe();
