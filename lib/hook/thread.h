/* The hooks' part of the thread block. */
#ifndef JTS_HOOK_THREAD_H
#define JTS_HOOK_THREAD_H

#include <jitscope/base.h>

/* A call that awaits its exit hook. Other threads read these when code moves. */
typedef struct jts_call {
    /* The location of its return address at entry; 0 in each record above the top. */
    _Atomic jts_addr position;
    _Atomic jts_addr return_address; /* 0 if the function has exit sites, and so keeps its own */
    _Atomic jts_addr function;
    _Atomic jts_addr binding; /* at entry, or JTS_BINDING_GONE; it stays when the call ends */
} jts_call;

/* Added to a position: the call has returned on another thread, and waits only to be reported. */
enum { JTS_CALL_TAKEN = 1 };

/* The call's runtime has been destroyed. Only a record that was never used has 0. */
enum { JTS_BINDING_GONE = 1 };

/* Added to a binding: its side stack's index holds the call. */
enum { JTS_BINDING_INDEXED = 2 };

/* Values of in_hook. An entry stub that has a thunk stores the thunk's address instead. */
enum {
    JTS_IN_HOOK = 1,
    JTS_IN_HOOK_DIVERTED /* tells that stub that the function will return to the thunk */
};

/* Added to the location in a thunk's frame description, to say that the side stack may hold it. */
enum { JTS_THUNK_KEY = 1 };

typedef struct jts_hook_thread {
    uint64_t in_hook; /* nonzero while a hook runs or the side stack changes */
    union {
        jts_addr top;
        const jts_call *idle_top; /* for an initialiser */
    };
    /* Both are zero until the thread needs a side stack. */
    jts_addr limit; /* the top when it is full */
    jts_addr side_stack;
} jts_hook_thread;

/* The top of a native thread with no side stack, which may yet resume a coroutine and return from
 * a hooked call. It matches no position. */
extern const jts_call jts_no_calls[2];

#endif
