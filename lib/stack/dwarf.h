/* The DWARF call-frame and expression codes that we read or write. */
#ifndef JTS_STACK_DWARF_H
#define JTS_STACK_DWARF_H

enum {
    JTS_DW_CFA_NOP = 0x00,
    JTS_DW_CFA_ADVANCE_LOC1 = 0x02,
    JTS_DW_CFA_ADVANCE_LOC2 = 0x03,
    JTS_DW_CFA_ADVANCE_LOC4 = 0x04,
    JTS_DW_CFA_OFFSET_EXTENDED = 0x05,
    JTS_DW_CFA_RESTORE_EXTENDED = 0x06,
    JTS_DW_CFA_UNDEFINED = 0x07,
    JTS_DW_CFA_SAME_VALUE = 0x08,
    JTS_DW_CFA_REGISTER = 0x09,
    JTS_DW_CFA_REMEMBER_STATE = 0x0a,
    JTS_DW_CFA_RESTORE_STATE = 0x0b,
    JTS_DW_CFA_DEF_CFA = 0x0c,
    JTS_DW_CFA_DEF_CFA_REGISTER = 0x0d,
    JTS_DW_CFA_DEF_CFA_OFFSET = 0x0e,
    JTS_DW_CFA_DEF_CFA_EXPRESSION = 0x0f,
    JTS_DW_CFA_EXPRESSION = 0x10,
    JTS_DW_CFA_OFFSET_EXTENDED_SF = 0x11,
    JTS_DW_CFA_DEF_CFA_SF = 0x12,
    JTS_DW_CFA_DEF_CFA_OFFSET_SF = 0x13,
    JTS_DW_CFA_VAL_EXPRESSION = 0x16,
    JTS_DW_CFA_NEGATE_RA_STATE = 0x2d,
    JTS_DW_CFA_GNU_ARGS_SIZE = 0x2e,
    /* These three hold an operand in their low six bits. */
    JTS_DW_CFA_ADVANCE_LOC = 0x40,
    JTS_DW_CFA_OFFSET = 0x80,
    JTS_DW_CFA_RESTORE = 0xc0
};

enum {
    JTS_DW_OP_DEREF = 0x06,
    JTS_DW_OP_CONSTS = 0x11,
    JTS_DW_OP_AND = 0x1a,
    JTS_DW_OP_PLUS = 0x22,
    JTS_DW_OP_SHL = 0x24,
    JTS_DW_OP_GE = 0x2a,
    JTS_DW_OP_LIT0 = 0x30,
    JTS_DW_OP_BREG0 = 0x70
};

/* Pointer encodings: a format, and what the value is relative to. */
enum {
    JTS_DW_PE_ABSPTR = 0x00,
    JTS_DW_PE_ULEB128 = 0x01,
    JTS_DW_PE_UDATA2 = 0x02,
    JTS_DW_PE_UDATA4 = 0x03,
    JTS_DW_PE_UDATA8 = 0x04,
    JTS_DW_PE_SIGNED = 0x08,
    JTS_DW_PE_SDATA4 = 0x0b,
    JTS_DW_PE_PCREL = 0x10,
    JTS_DW_PE_DATAREL = 0x30
};

#endif
