/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts births and freelist hits from inside the interpreter. It shares no code with objsnoop and
 * looks for no site: CPython itself calls it, through the ref tracer and the allocator's hooks.
 */
#include <Python.h>

#include <search.h>
#include <signal.h>
#include <sys/mman.h>

enum block_state {
	BLOCK_OLD,
	BLOCK_FRESH,
	BLOCK_RESIZED
};
enum id_state {
	ID_NEVER,
	ID_OF_THIS_TENANT,
	ID_OF_A_DEAD_ONE
};

struct address {
	const void *key;
	enum block_state block;
	enum id_state id;
};

struct tally {
	char *type;
	long born;
	long freelist_hits;
};

static PyMemAllocatorEx inner;
static void *addresses, *tallies;
static PyObject *result;
static int counting;

static int by_address(const void *a, const void *b)
{
	const struct address *x = a, *y = b;

	return (x->key > y->key) - (x->key < y->key);
}

static int by_type(const void *a, const void *b)
{
	return strcmp(((const struct tally *)a)->type, ((const struct tally *)b)->type);
}

static struct address *address_of(const void *key)
{
	struct address wanted = { .key = key }, **found = tsearch(&wanted, &addresses, by_address);

	if (*found == &wanted)
		*found = memcpy(malloc(sizeof(wanted)), &wanted, sizeof(wanted));
	return *found;
}

static struct tally *tally_of(const char *type)
{
	struct tally wanted = { .type = (char *)type },
		     **found = tsearch(&wanted, &tallies, by_type);

	if (*found == &wanted) {
		wanted.type = strdup(type);
		*found = memcpy(malloc(sizeof(wanted)), &wanted, sizeof(wanted));
	}
	return *found;
}

static void *mark(void *block, enum block_state state)
{
	address_of(block)->block = state;
	return block;
}

static void *wrap_malloc(void *ctx, size_t size)
{
	return mark(inner.malloc(inner.ctx, size), BLOCK_FRESH);
}

static void *wrap_calloc(void *ctx, size_t count, size_t size)
{
	return mark(inner.calloc(inner.ctx, count, size), BLOCK_FRESH);
}

static void *wrap_realloc(void *ctx, void *block, size_t size)
{
	int unborn = !block || address_of(block)->block == BLOCK_FRESH;

	return mark(inner.realloc(inner.ctx, mark(block, BLOCK_OLD), size),
		    unborn ? BLOCK_FRESH : BLOCK_RESIZED);
}

static void wrap_free(void *ctx, void *block)
{
	inner.free(inner.ctx, mark(block, BLOCK_OLD));
}

static size_t bytes_before(PyTypeObject *type)
{
	size_t size = PyType_IS_GC(type) ? 16 : 0;

#if defined(Py_TPFLAGS_PREHEADER)
	size += type->tp_flags & Py_TPFLAGS_PREHEADER ? 16 : 0;
#elif defined(Py_TPFLAGS_MANAGED_DICT)
	size += type->tp_flags & Py_TPFLAGS_MANAGED_DICT ? 16 : 0;
#endif
	return size;
}

static int new_reference(PyObject *object)
{
	PyTypeObject *type = Py_TYPE(object);
	struct address *block;
	struct tally *tally;

	if (!counting)
		return 0;
	block = address_of((char *)object - bytes_before(type));
	/* Up to 3.10 a dead frame may be grown for its next tenant: a birth, from the allocator. */
	if (block->block != BLOCK_RESIZED || strcmp(type->tp_name, "frame") == 0) {
		tally = tally_of(type->tp_name);
		tally->born++;
		tally->freelist_hits += block->block == BLOCK_OLD;
		if (address_of(object)->id)
			address_of(object)->id = ID_OF_A_DEAD_ONE;
	}
	block->block = BLOCK_OLD;
	return 0;
}

#if PY_VERSION_HEX >= 0x030d0000
static int trace_reference(PyObject *object, PyRefTracerEvent event, void *data)
{
	return event == PyRefTracer_CREATE ? new_reference(object) : 0;
}

static int hook_births(void)
{
	return PyRefTracer_SetTracer(trace_reference, NULL);
}
#else
#define TRAP_FLAG 0x100

static char *volatile callee;

/* Single-steps _Py_NewReference until it has pushed a return address. */
static void step(int signal, siginfo_t *info, void *context)
{
	static int entered;
	static greg_t last;
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	greg_t top = *(greg_t *)registers[REG_RSP];

	if (entered && top > last && top <= last + 6)
		callee = (char *)registers[REG_RIP];
	entered |= registers[REG_RIP] == (greg_t)_Py_NewReference;
	last = registers[REG_RIP];
	registers[REG_EFL] =
		callee ? registers[REG_EFL] & ~TRAP_FLAG : registers[REG_EFL] | TRAP_FLAG;
}

/*
 * There is no ref tracer yet, but while tracemalloc is on, every birth calls one hidden function.
 * So start tracemalloc, take its allocators out again, and begin that function with a jump to ours.
 */
static int hook_births(void)
{
	unsigned char jump[12] = { 0x48, 0xb8, [10] = 0xff, 0xe0 }; /* mov $ours, %rax; jmp *%rax */
	struct sigaction action = { .sa_sigaction = step, .sa_flags = SA_SIGINFO };
	PyObject dummy = { .ob_type = &PyBaseObject_Type };
	void *ours = new_reference;
	PyMemAllocatorEx saved[3];
	size_t in_page;

	for (int domain = 0; domain < 3; domain++)
		PyMem_GetAllocator(domain, &saved[domain]);
	if (PyRun_SimpleString("__import__('_tracemalloc').start()"))
		return -1;
	for (int domain = 0; domain < 3; domain++)
		PyMem_SetAllocator(domain, &saved[domain]);

	sigaction(SIGTRAP, &action, NULL);
	raise(SIGTRAP);
	_Py_NewReference(&dummy);

	in_page = (size_t)callee % 4096;
	if (mprotect(callee - in_page, in_page + sizeof(jump), PROT_READ | PROT_WRITE | PROT_EXEC))
		return -1;
	memcpy(jump + 2, &ours, sizeof(ours));
	memcpy(callee, jump, sizeof(jump));
	return 0;
}
#endif

static PyObject *install(PyObject *module, PyObject *unused)
{
	PyMemAllocatorEx wrapper = { NULL, wrap_malloc, wrap_calloc, wrap_realloc, wrap_free };

	if (hook_births())
		return PyErr_Format(PyExc_RuntimeError, "cannot hook births");
	PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &inner);
	PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &wrapper);
	Py_RETURN_NONE;
}

static PyObject *call(PyObject *module, PyObject *function)
{
	PyObject *returned;

	counting = 1;
	returned = PyObject_CallNoArgs(function);
	counting = 0;
	return returned;
}

static PyObject *repeats(PyObject *module, PyObject *id)
{
	struct address *address = address_of(PyLong_AsVoidPtr(id));
	int repeated = address->id == ID_OF_A_DEAD_ONE;

	address->id = ID_OF_THIS_TENANT;
	return PyBool_FromLong(repeated);
}

static void add_tally(const void *node, VISIT visit, int depth)
{
	const struct tally *tally = *(struct tally *const *)node;

	if (visit == postorder || visit == leaf)
		PyDict_SetItemString(result, tally->type,
				     Py_BuildValue("{sl sl}", "born", tally->born, "freelist_hits",
						   tally->freelist_hits));
}

static PyObject *counts(PyObject *module, PyObject *unused)
{
	result = PyDict_New();
	twalk(tallies, add_tally);
	return result;
}

static PyMethodDef methods[] = {
	{ "install", install, METH_NOARGS, "Hooks births and the allocator, for good." },
	{ "call", call, METH_O, "Calls a function, and counts while it runs." },
	{ "repeats", repeats, METH_O, "Notes an id. Was it last returned for another object?" },
	{ "counts", counts, METH_NOARGS, "Births and freelist hits by type." },
	{ 0 },
};

PyMODINIT_FUNC PyInit_oracle(void)
{
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "oracle", NULL, -1, methods };

	return PyModule_Create(&module);
}
