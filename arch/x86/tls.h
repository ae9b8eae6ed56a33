#ifndef JTS_ARCH_X86_TLS_H
#define JTS_ARCH_X86_TLS_H

/* qemu-i386 7.2 has one descriptor table for all threads, so a thread that returns from a signal
 * handler takes on the thread-local storage of the newest thread. This makes the entry the calling
 * thread's again. Anywhere else it changes nothing. */
void jts_host_reclaim_tls(void);

#endif
