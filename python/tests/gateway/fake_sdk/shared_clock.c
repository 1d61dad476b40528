/* Preloaded into a program, gives it the wall time of fake_clock.py. Every other clock stays real. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct setting {
    double wall, at, rate, hurried;
};

static const volatile struct {
    uint64_t count;
    struct setting slots[2];
} *shared;

static int (*real_clock_gettime)(clockid_t, struct timespec *);

__attribute__((constructor)) static void attach(void) {
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    int file = open(getenv("FAKE_CLOCK"), O_RDONLY);
    shared = mmap(NULL, sizeof *shared, PROT_READ, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) abort();
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!shared) attach();
    if (clock != CLOCK_REALTIME) return real_clock_gettime(clock, now);
    uint64_t count;
    struct setting setting;
    do {
        count = __atomic_load_n(&shared->count, __ATOMIC_ACQUIRE);
        setting = shared->slots[count % 2];
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (count != shared->count);
    real_clock_gettime(CLOCK_MONOTONIC, now);
    double wall = setting.wall + (now->tv_sec + now->tv_nsec / 1e9 - setting.at) * setting.rate;
    now->tv_sec = (time_t)wall;
    now->tv_nsec = (long)((wall - now->tv_sec) * 1e9);
    return 0;
}
