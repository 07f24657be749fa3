//! Keeps small the call graph that rustc sees, which shortens an optimised build.
//!
//! Before rustc inlines anything into a function, it looks for a cycle among all that the function can reach. Nearly
//! every op reaches the whole runtime, so that search costs the number of functions times the size of the library. It
//! stops at a function pointer, so the few functions that every op calls do their work through one.

/// Calls `body` through a function pointer. LLVM makes that a direct call again, so it is free at run time.
#[inline(always)]
pub(crate) fn indirectly<R, F: FnOnce() -> R>(body: F) -> R {
    // Not an `if`, since rustc would follow the call in its dead branch.
    cfg_select! {
        unoptimized => { body() }
        _ => {{
            #[inline(always)]
            fn call<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            (call as fn(F) -> R)(body)
        }}
    }
}
