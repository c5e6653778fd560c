// Preloaded into workerd: makes each sync of a Session's database slow, and logs when it ran.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int slowly(const char *name, int fd) {
  int (*sync_file)(int) = dlsym(RTLD_NEXT, name);
  char link[32], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  // A local commit stops the whole process, where in production it holds back only its own object.
  if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "-Session/") ||
      !strstr(path, "-wal") || strstr(path, "metadata")) {
    return sync_file(fd);
  }
  double from = now_ms();
  usleep(COMMIT_MS * 1000);
  int result = sync_file(fd);
  int log = open(LOG_PATH, O_WRONLY | O_APPEND | O_CREAT, 0600);
  dprintf(log, "%f %f\n", from, now_ms());
  close(log);
  return result;
}

int fsync(int fd) { return slowly("fsync", fd); }
int fdatasync(int fd) { return slowly("fdatasync", fd); }
