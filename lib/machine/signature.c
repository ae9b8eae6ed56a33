#include "machine/signature.h"

#include "base/error.h"

#include <string.h>

jts_status jts_signature_parse(const char *text, jts_isa isa, jts_signature *signature)
{
    static const char types[] = "vbBhHiIlfdpw";
    if (!text)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the signature is NULL");
    *signature = (jts_signature){.win64 = strncmp(text, "W:", 2) == 0};
    const char *at = signature->win64 ? text + 2 : text;
    const bool opened = at[0] && strchr(types, at[0]) && at[1] == '(';
    const size_t count = opened ? strspn(at + 2, types + 1) : 0;
    if (!opened || strcmp(at + 2 + count, ")") != 0)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "signature '%s' is not like d(pi), with types from %s",
                        text, types);
    if (count > JTS_SIGNATURE_MAX_ARGS)
        return JTS_FAIL(JTS_ERR_LIMIT, "a signature has at most %d arguments",
                        JTS_SIGNATURE_MAX_ARGS);
    if (signature->win64 && isa != JTS_ISA_X64)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "only x64 has the Win64 convention");
    signature->result = at[0];
    signature->count = (uint8_t)count;
    memcpy(signature->args, at + 2, count);
    return JTS_OK;
}
