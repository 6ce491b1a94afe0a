// Carries an owner along with deferred and shared work, and keeps the sums for each owner.
// `scripts/build-trace` compiles this to `trace.o`, which is checked in so that installing needs no
// compiler for eBPF.

#include "kernel.h"

#include "accounts.h"
#include "names.h"
#include "threads.h"

#include "interrupts.h"
#include "workers.h"
#include "writeback.h"
#include "requests.h"
#include "journals.h"
#include "servers.h"
#include "files.h"

#include "queues.h"
#include "calls.h"
#include "waits.h"

// The kernel lends its helpers only to programs under a licence that the GPL accepts.
char licence[] SECTION("license") = "Dual MIT/GPL";
