// SPDX-License-Identifier: BSD-2-Clause
/* Hooks on the allocators: sizes, freelist misses, resizes and buffers. Each chains to the
 * original. */
#include "resident.h"

#define BYTES_PER_BIRTH 64	     /* the exchange rate between the two ways of sampling */
#define ALWAYS_SAMPLED (32ULL << 20) /* bytes */
#define INLINE static inline __attribute__((always_inline))

enum request {
	REQUEST_NEW,
	REQUEST_RESIZE,
	REQUEST_REALLOC_OF_NULL,
};

#define ORIGINAL(type, hook) ((type *)gate.setup.hooks[hook].original)
typedef u64 malloc_function(void *ctx, u64 size);
typedef u64 calloc_function(void *ctx, u64 count, u64 size);
typedef u64 realloc_function(void *ctx, u64 block, u64 size);
typedef void free_function(void *ctx, u64 block);
typedef int track_function(u32 domain, u64 block, u64 size);
typedef int untrack_function(u32 domain, u64 block);

/* @odds with a chance of 1 in @odds, and otherwise 0. */
static u32 draw(struct gate_lane *lane, u32 odds)
{
	return (lane__random(lane) >> 32) * odds >> 32 ? 0 : odds;
}

static void release_buffer(struct gate_lane *lane, u64 block)
{
	if (!watch__take(watch__find(block | WATCH_BUFFER)))
		return;
	if (lane->reported.address == block)
		lane->reported.size = 0;
	lane__call(lane, (union gate_message){ .call = GATE_RELEASE }, block, 0, 0);
}

static void report_buffer(struct gate_lane *lane, u64 block, u64 size, u32 weight)
{
	if (current_mode() != GATE_SAMPLING || block & ~WATCH_ADDRESS)
		return;
	release_buffer(lane, block);
	if (!watch__add(gate_letter(block | WATCH_BUFFER, gate_lane__clock(lane))))
		return;
	/* A smaller block holds no object, and its neighbour's could be taken for its own. */
	if (size > MAX_HEADER)
		lane->reported = (struct gate_block){ block, size, weight, false };
	gate.counters.buffer_demand += current_interval();
	spend_credit();
	lane__call(lane,
		   (union gate_message){ .call = GATE_BUFFER,
					 .weight = weight,
					 .flags = lane->resizing ? GATE_RESIZING : 0 },
		   block, 0, size);
}

static void sample_by_bytes(u64 block, u64 size)
{
	struct gate_lane *lane = current_lane();
	u64 period = (u64)current_interval() * BYTES_PER_BIRTH;
	u64 chance = lane__random(lane) >> 32;
	u32 weight = 1;

	lane->drawn = block;
	if (period > ALWAYS_SAMPLED)
		period = ALWAYS_SAMPLED;
	if (size < period) {
		/* The weight is over half of period / size, which spares most calls the division.
		 */
		if (likely(chance * period >> 32 >= 2 * size))
			return;
		weight = period / size;
	}
	if (!(chance * weight >> 32) && lane->forcing != this_thread())
		report_buffer(lane, block, size, weight);
}

static bool is_dict_keys(u64 size)
{
	for (u32 i = 0; i < GATE_KEY_SIZES; i++)
		if (gate.setup.key_sizes[i] == size)
			return true;
	return false;
}

/*
 * Small buffers share the luck of the birth that follows them. If very many do, the interval has
 * grown meanwhile, and they are thinned to match it.
 */
static u32 small_buffer_weight(struct gate_lane *lane, u64 size)
{
	u32 weight = lane->weight;
	u32 interval = current_interval();

	if (!size || size > GATE_SMALL_BLOCK || !weight)
		return 0;
	return interval > weight ? weight * draw(lane, interval / weight) : weight;
}

/*
 * Moves a small block to the raw allocator, where its end is seen without a hook on the path of
 * every small free. pymalloc sends a large request there, and never takes a block back.
 */
static u64 force_raw(struct gate_lane *lane, enum gate_domain domain, void *ctx, u64 block,
		     u64 size)
{
	realloc_function *resize = ORIGINAL(realloc_function, HOOK_OF(domain, FUNCTION_REALLOC));
	u64 large, small = 0;

	lane->forcing = this_thread();
	large = resize(ctx, block, GATE_SMALL_BLOCK + 1);
	if (large)
		small = resize(ctx, large, size);
	lane->forcing = 0;
	return small ?: large ?: block;
}

/* The object allocator also serves dict keys, known by size, and bytearrays, which use realloc. */
static bool may_be_buffer(enum gate_domain domain, enum request request, u64 size)
{
	return domain != GATE_OBJECT || request == REQUEST_REALLOC_OF_NULL ||
	       (request == REQUEST_NEW && is_dict_keys(size));
}

static u64 note_small_domain(enum gate_domain domain, void *ctx, u64 block, u64 size,
			     enum request request)
{
	struct gate_lane *lane = current_lane();
	bool resized = request == REQUEST_RESIZE;
	u32 weight = lane->window && may_be_buffer(domain, request, size)
			     ? small_buffer_weight(lane, size)
			     : 0;

	if (unlikely(weight) && current_mode() == GATE_SAMPLING) {
		if (gate.setup.nested)
			block = force_raw(lane, domain, ctx, block, size);
		report_buffer(lane, block, size, weight);
	} else if (size > GATE_SMALL_BLOCK && !gate.setup.nested) {
		sample_by_bytes(block, size);
	}
	if (domain == GATE_OBJECT)
		lane->allocated = (struct gate_block){ block, size, 0, resized };
	if (lane->reported.address == block && (resized || domain != GATE_OBJECT))
		lane->reported.size = 0; /* no object is going to be born in it */
	return block;
}

INLINE u64 note_block(enum gate_domain domain, void *ctx, u64 block, u64 size, enum request request)
{
	/* A tool that saved this hook may put it back long after objsnoop has left. */
	if (unlikely(!gate.mode))
		hooks__take_out(~0U);
	if (unlikely(!block))
		return 0;
	if (domain != GATE_RAW)
		return note_small_domain(domain, ctx, block, size, request);
	if (size > GATE_SMALL_BLOCK)
		sample_by_bytes(block, size);
	return block;
}

static void note_free(u64 block, bool may_hold_object)
{
	struct gate_lane *lane = current_lane();
	u64 entry = may_hold_object ? watch__take(watch__find_in_block(block)) : 0;

	release_buffer(lane, block);
	if (!entry)
		return;
	if (entry & WATCH_SAMPLED || afford_death_place(entry))
		lane__call(lane, (union gate_message){ .call = GATE_DEATH }, entry & WATCH_ADDRESS,
			   0, 0);
	if (entry & WATCH_ID)
		lane__defer(lane, entry & WATCH_ADDRESS, false);
}

/*
 * A watched object keeps its weight through a resize. Once large, its bytes are sampled afresh as
 * a buffer's, or a string that grew to 100 MB from a few bytes would almost always be missed.
 */
static void note_resize(u64 entry, u64 block, u64 size)
{
	struct gate_lane *lane = current_lane();
	u64 from = entry & WATCH_ADDRESS;
	u64 to = block + header_of(entry);
	bool hollow = size > GATE_SMALL_BLOCK;
	bool news = to != from || !hollow || !(entry & WATCH_HOLLOW);

	if (watch__take(watch__find(to)) & WATCH_ID)
		lane__defer(lane, to, false);
	entry &= ~(WATCH_ADDRESS | WATCH_HOLLOW | WATCH_PLACED);
	watch__add(entry | to | (hollow ? WATCH_HOLLOW : 0));
	lane->moved = (struct gate_look){ to, gate_lane__clock(lane) + 1 };
	lane__move_look(lane, from, to);
	if (news)
		lane__call(lane, (union gate_message){ .call = GATE_RESIZE }, to, from,
			   hollow ? 0 : size);
}

/* A block is at least as far mapped as the end of its first page. */
static bool may_be_alive(u64 block, u64 object)
{
	return gate.setup.threaded || (block ^ object) >> PAGE_BITS || *(const u32 *)object == 1;
}

/* Earlier objects in the block may still be watched, if they began at other offsets. */
static u64 take_living(struct gate_lane *lane, u64 block)
{
	for (u32 header = 0; header <= MAX_HEADER; header += GRAIN) {
		u64 entry = watch__take(watch__find_in_block(block));

		if (!entry || may_be_alive(block, entry & WATCH_ADDRESS))
			return entry;
		if (entry & WATCH_SAMPLED)
			lane__call(lane, (union gate_message){ .call = GATE_BIRTH },
				   entry & WATCH_ADDRESS, 0, 0);
		else
			lane__defer(lane, entry & WATCH_ADDRESS, false);
	}
	return 0;
}

static __attribute__((noinline)) u64 follow_realloc(enum gate_domain domain, void *ctx, u64 old,
						    u64 size)
{
	struct gate_lane *lane = current_lane();
	u64 entry = 0;
	u64 block;

	if (unlikely(block_may_be_watched(old)) && old) {
		if (domain == GATE_OBJECT)
			entry = take_living(lane, old);
		release_buffer(lane, old);
	}
	if (domain == GATE_OBJECT)
		lane->resizing = old;
	block = ORIGINAL(realloc_function, HOOK_OF(domain, FUNCTION_REALLOC))(ctx, old, size);
	if (unlikely(entry) && block)
		note_resize(entry, block, size);
	else if (unlikely(entry))
		watch__add(entry);
	block = note_block(domain, ctx, block, size,
			   old ? REQUEST_RESIZE : REQUEST_REALLOC_OF_NULL);
	if (domain == GATE_OBJECT)
		lane->resizing = false;
	return block;
}

/* The object allocator's is in all the time, and most calls to it shorten some new string. */
INLINE u64 hooked_realloc(enum gate_domain domain, void *ctx, u64 old, u64 size)
{
	bool lean = gate.mode && gate.setup.nested && !gate.setup.threaded && !lanes->window;

	if (domain == GATE_OBJECT && lean && size <= GATE_SMALL_BLOCK && !block_may_be_watched(old))
		return ORIGINAL(realloc_function, HOOK_OF(domain, FUNCTION_REALLOC))(ctx, old,
										     size);
	return follow_realloc(domain, ctx, old, size);
}

INLINE void pass_free(struct gate_lane *lane, enum gate_domain domain, void *ctx, u64 block)
{
	if (domain == GATE_RAW || !gate.setup.nested)
		lane->drawn = 0;
	ORIGINAL(free_function, HOOK_OF(domain, FUNCTION_FREE))(ctx, block);
}

static __attribute__((noinline)) void follow_free(void *ctx, u64 block, enum gate_domain domain)
{
	if (block_may_be_watched(block) && block)
		note_free(block, domain != GATE_MEM);
	pass_free(current_lane(), domain, ctx, block);
}

/* Both ways end in a tail call, so the common one needs no frame. */
INLINE void hooked_free(enum gate_domain domain, void *ctx, u64 block)
{
	if (unlikely(gate.setup.threaded || block_may_be_watched(block)))
		follow_free(ctx, block, domain);
	else
		pass_free(lanes, domain, ctx, block);
}

#define DEFINE_HOOKS(name, domain)                                                                 \
	u64 name##_malloc(void *ctx, u64 size)                                                     \
	{                                                                                          \
		malloc_function *next =                                                            \
			ORIGINAL(malloc_function, HOOK_OF(domain, FUNCTION_MALLOC));               \
		return note_block(domain, ctx, next(ctx, size), size, REQUEST_NEW);                \
	}                                                                                          \
	u64 name##_calloc(void *ctx, u64 count, u64 size)                                          \
	{                                                                                          \
		calloc_function *next =                                                            \
			ORIGINAL(calloc_function, HOOK_OF(domain, FUNCTION_CALLOC));               \
		return note_block(domain, ctx, next(ctx, count, size), count * size, REQUEST_NEW); \
	}                                                                                          \
	u64 name##_realloc(void *ctx, u64 block, u64 size)                                         \
	{                                                                                          \
		return hooked_realloc(domain, ctx, block, size);                                   \
	}                                                                                          \
	void name##_free(void *ctx, u64 block)                                                     \
	{                                                                                          \
		hooked_free(domain, ctx, block);                                                   \
	}

DEFINE_HOOKS(raw, GATE_RAW)
DEFINE_HOOKS(mem, GATE_MEM)
DEFINE_HOOKS(object, GATE_OBJECT)

/* Memory that a library announces, as NumPy does. It may just have come from a hooked allocator. */
int hooked_track(u32 domain, u64 block, u64 size)
{
	struct gate_lane *lane = current_lane();

	if (block && size && block != lane->drawn)
		sample_by_bytes(block, size);
	lane->drawn = 0;
	return ORIGINAL(track_function, HOOK_TRACK)(domain, block, size);
}

/* NumPy moves a new block of the raw allocator to its own domain by untracking it first. */
int hooked_untrack(u32 domain, u64 block)
{
	struct gate_lane *lane = current_lane();

	if (block && block != lane->drawn)
		release_buffer(lane, block);
	return ORIGINAL(untrack_function, HOOK_UNTRACK)(domain, block);
}
