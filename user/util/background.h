/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <pthread.h>
#include <stddef.h>

/* The thread has every signal blocked: they are for the main one. */
int start_thread(pthread_t *thread, void *(*run)(void *ctx), void *ctx);

/*
 * For a forked child that must outlive us: puts it out of reach of what is meant for objsnoop, by
 * terminal, process group or name, and closes every descriptor but those in @kept.
 */
void become_background(const char *name, const int *kept, size_t count);
