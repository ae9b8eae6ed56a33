/* LLVM's MCJIT, which tells GDB of its code by itself. */
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/Target.h>
#include <stddef.h>

/* The address of a function "theirs" that returns its argument, or 0. */
uint64_t compile_with_llvm(void)
{
    LLVMLinkInMCJIT();
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMModuleRef module = LLVMModuleCreateWithName("module");
    LLVMTypeRef word = LLVMInt64Type();
    LLVMValueRef function = LLVMAddFunction(module, "theirs", LLVMFunctionType(word, &word, 1, 0));
    LLVMBuilderRef builder = LLVMCreateBuilder();
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlock(function, ""));
    LLVMBuildRet(builder, LLVMGetParam(function, 0));
    LLVMExecutionEngineRef engine;
    char *error;
    if (LLVMCreateMCJITCompilerForModule(&engine, module, NULL, 0, &error))
        return 0;
    return LLVMGetFunctionAddress(engine, "theirs");
}
