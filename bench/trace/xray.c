/* XRay's flight recorder, with room for every call. Its header is for C++. */
#include "work.h"

int __xray_log_select_mode(const char *mode);
int __xray_log_init_mode(const char *mode, const char *settings);
int __xray_patch(void);
int __xray_log_finalize(void);
int __xray_log_flushLog(void);

int main(int argc, char **argv)
{
    (void)argc;
    __xray_log_select_mode("xray-fdr");
    __xray_log_init_mode(
        "xray-fdr",
        "func_duration_threshold_us=0:grace_period_ms=0:buffer_size=1048576:buffer_max=128");
    __xray_patch();
    const bool right = work(argv[1]);
    __xray_log_finalize();
    __xray_log_flushLog();
    return !right;
}
