/* SPDX-License-Identifier: BSD-2-Clause */
/* What loading any of our BPF programs has in common. */
#pragma once

/* Keeps libbpf's own messages for --verbose. */
void bpf_load__begin(void);

/* Says why a load failed with @err, and returns it. */
int bpf_load__explain(int err);
