/* Preloaded, it makes each flush take 10 ms longer, and adds a byte for it to the file that FLUSH_LOG names. */

#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int flush_slowly(long call, int file) {
    int log = open(getenv("FLUSH_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (write(log, ".", 1) != 1) abort();
    close(log);
    usleep(10000);
    return syscall(call, file);
}

int fsync(int file) { return flush_slowly(SYS_fsync, file); }

int fdatasync(int file) { return flush_slowly(SYS_fdatasync, file); }
