/* qemu-i386 7.2 damages a thread that takes a signal. It empties the x87 stack, and since its
 * threads share one descriptor table, it gives the thread another's thread-local storage. Anywhere
 * else these change nothing. */
#ifndef JTS_ARCH_X86_QEMU_H
#define JTS_ARCH_X86_QEMU_H

/* Makes the table's entry the calling thread's again, after it has started another. */
void jts_host_reclaim_tls(void);

/* A signal handler's last act: sees that the interrupted code resumes as it was. */
void jts_host_mend_context(void *context);

#endif
