/* Preloaded into a program, this gives it the clock and the disk that the file $SOAK_MACHINE describes. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* In the order of `Dial` in machine.rs. */
struct machine {
    _Atomic int64_t clock_lead, is_disk_short, does_disk_admit_it, room, refused_writes;
};

static struct machine undisturbed, *machine = &undisturbed;

__attribute__((constructor)) static void attach(void) {
    int file = open(getenv("SOAK_MACHINE"), O_RDWR);
    machine = mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (machine == MAP_FAILED) abort();
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int outcome = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += machine->clock_lead;
    return outcome;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    int outcome = syscall(SYS_gettimeofday, time, zone);
    time->tv_sec += machine->clock_lead;
    return outcome;
}

/* How many of these bytes still fit, or -1. Even overwriting takes room, as on a file system that copies on write. */
static ssize_t take_room(int file, size_t wanted) {
    struct stat status;
    if (!machine->is_disk_short || file <= STDERR_FILENO || fstat(file, &status) || !S_ISREG(status.st_mode)) {
        return wanted;
    }
    int64_t room = (machine->room -= wanted) + (int64_t)wanted;
    if (room > 0) return room < (int64_t)wanted ? room : (int64_t)wanted;
    machine->refused_writes++;
    errno = ENOSPC;
    return -1;
}

ssize_t write(int file, const void *bytes, size_t wanted) {
    ssize_t granted = take_room(file, wanted);
    return granted < 0 ? -1 : syscall(SYS_write, file, bytes, granted);
}

ssize_t pwrite64(int file, const void *bytes, size_t wanted, off64_t offset) {
    ssize_t granted = take_room(file, wanted);
    return granted < 0 ? -1 : syscall(SYS_pwrite64, file, bytes, granted, offset);
}

/* Some file systems find out only here. */
int fdatasync(int file) {
    return take_room(file, 4096) < 0 ? -1 : syscall(SYS_fdatasync, file);
}

int statvfs(const char *restrict path, struct statvfs *restrict disk) {
    int (*real)(const char *, struct statvfs *) = dlsym(RTLD_NEXT, "statvfs");
    int outcome = real(path, disk);
    if (machine->is_disk_short && machine->does_disk_admit_it) disk->f_bavail = 0;
    return outcome;
}
