/* Variables that free or unlock something when their scope ends. */
#ifndef MGM_CLEANUP_H
#define MGM_CLEANUP_H

#include "compiler.h"

#define DEFINE_FREE(name, type, action) \
	static inline void shim_free_##name(void *variable) { type _T = *(type *)variable; action; }
#define __free(name) __cleanup(shim_free_##name)
#define no_free_ptr(pointer) ({ __auto_type shim_owner = &(pointer); __auto_type shim_kept = *shim_owner; *shim_owner = NULL; shim_kept; })
#define return_ptr(pointer) return no_free_ptr(pointer)
#define retain_and_null_ptr(pointer) ((void)no_free_ptr(pointer))

#define DEFINE_CLASS(name, type, end, begin, ...) \
	typedef type class_##name##_t; \
	static inline type shim_begin_##name(__VA_ARGS__) { return begin; } \
	static inline void shim_end_##name(type *variable) { type _T = *variable; end; }
#define EXTEND_CLASS(name, suffix, begin, ...) \
	DEFINE_CLASS(name##suffix, class_##name##_t, shim_end_##name(&_T), begin, __VA_ARGS__)
#define CLASS(name, variable) class_##name##_t variable __maybe_unused __cleanup(shim_end_##name) = SHIM_TRACED(shim_begin_##name)

/* A guard is a class that can say whether it failed to take its lock. */
#define SHIM_GUARD_FAILS(name, can_fail, fails) \
	enum { shim_can_fail_##name = can_fail }; \
	static inline bool shim_failed_##name(class_##name##_t _T) { (void)_T; return fails; }

#define DEFINE_GUARD(name, type, take, release) \
	DEFINE_CLASS(name, type, if (_T) { release; }, ({ take; _T; }), type _T) \
	SHIM_GUARD_FAILS(name, false, false)
#define DEFINE_GUARD_COND(name, suffix, takes) \
	EXTEND_CLASS(name, suffix, (takes) ? _T : NULL, class_##name##_t _T) \
	SHIM_GUARD_FAILS(name##suffix, true, !_T)

/* In these, _T points to a struct that has `lock` and any further fields. */
#define SHIM_LOCK_GUARD(name, type, take, release, fields, first, ...) \
	struct shim_guard_##name { type *lock; fields; }; \
	DEFINE_CLASS(name, struct shim_guard_##name, \
		     if (_T.lock) { struct shim_guard_##name *_T = variable; (void)_T; release; }, \
		     ({ struct shim_guard_##name shim_new = { .lock = first }, *_T = &shim_new; take; *_T; }), __VA_ARGS__) \
	SHIM_GUARD_FAILS(name, false, false)
#define DEFINE_LOCK_GUARD_0(name, take, release, ...) \
	SHIM_LOCK_GUARD(name, void, take, release, __VA_ARGS__, &shim_new, void)
#define DEFINE_LOCK_GUARD_1(name, type, take, release, ...) \
	SHIM_LOCK_GUARD(name, type, take, release, __VA_ARGS__, shim_target, type *shim_target)
#define DEFINE_LOCK_GUARD_1_COND(name, suffix, takes) \
	EXTEND_CLASS(name, suffix, \
		     ({ class_##name##_t shim_new = { .lock = shim_target }, *_T = &shim_new; _T->lock = (takes) ? shim_target : NULL; *_T; }), \
		     typeof((class_##name##_t){}.lock) shim_target) \
	SHIM_GUARD_FAILS(name##suffix, true, !_T.lock)

#define guard(name) CLASS(name, __UNIQUE_ID(guard))
/* The loop has no condition, so the compiler sees that a body which returns is never passed. */
#define SHIM_SCOPE(name, on_failure, end, ...) \
	for (CLASS(name, scope)(__VA_ARGS__);; ({ goto end; })) \
		if (shim_can_fail_##name && shim_failed_##name(scope)) { on_failure; end: break; } else
#define scoped_guard(name, ...) SHIM_SCOPE(name, , __UNIQUE_ID(end), __VA_ARGS__)
#define scoped_cond_guard(name, on_failure, ...) SHIM_SCOPE(name, on_failure, __UNIQUE_ID(end), __VA_ARGS__)

#endif
