//! The module's imports. Off Wasm there is no host, and stand-ins let a plugin's
//! crate compile for `cargo test` and for editors.

use std::time::SystemTime;

pub(crate) use imp::{call, read, reply, report_panics};

/// The current time. Use it in place of [`SystemTime::now`], which panics on
/// `wasm32-unknown-unknown`.
pub fn now() -> SystemTime {
    imp::now()
}

/// Fills `buffer` with the host's cryptographically secure random bytes.
///
/// # Panics
///
/// Off Wasm, where there is no host.
pub fn random(buffer: &mut [u8]) {
    imp::random(buffer);
}

#[cfg(target_arch = "wasm32")]
mod imp {
    use std::time::{Duration, SystemTime};

    mod abi {
        #[link(wasm_import_module = "wasmbus_v1")]
        unsafe extern "C" {
            #[link_name = "read"]
            pub fn host_read(ptr: *mut u8, len: usize);
            pub fn reply(ptr: *const u8, len: usize);
            pub fn call(ptr: *const u8, len: usize) -> usize;
        }

        #[link(wasm_import_module = "wasi_snapshot_preview1")]
        unsafe extern "C" {
            pub fn fd_write(fd: u32, iovecs: *const [usize; 2], n: usize, done: *mut usize) -> u32;
            pub fn clock_time_get(clock: u32, precision: u64, nanos: *mut u64) -> u32;
            pub fn random_get(ptr: *mut u8, len: usize) -> u32;
        }
    }

    pub fn read(len: usize) -> Vec<u8> {
        let mut pending = Vec::with_capacity(len);
        // SAFETY: the host writes exactly len bytes, or traps.
        unsafe {
            abi::host_read(pending.as_mut_ptr(), len);
            pending.set_len(len);
        }
        pending
    }

    pub fn reply(answer: &[u8]) {
        // SAFETY: the host only reads the slice, during the call.
        unsafe { abi::reply(answer.as_ptr(), answer.len()) }
    }

    pub fn call(request: &[u8]) -> Option<Vec<u8>> {
        // SAFETY: as in reply.
        Some(read(unsafe { abi::call(request.as_ptr(), request.len()) }))
    }

    /// The target has no standard error, so a panic would be a bare trap. The host
    /// puts what a guest writes to WASI's descriptor 2 in the failure.
    pub fn report_panics() {
        std::panic::set_hook(Box::new(|panic| {
            let payload = panic.payload();
            let message = payload.downcast_ref::<&str>().copied();
            let message = message.or(payload.downcast_ref::<String>().map(String::as_str));
            // The host takes the line that starts with "panic" as the error's message.
            let mut text = format!("panic: {}\n", message.unwrap_or("no message"));
            if let Some(location) = panic.location() {
                text += &format!("at {location}\n");
            }
            let iovec = [text.as_ptr() as usize, text.len()];
            // SAFETY: iovec describes text, which outlives the call.
            unsafe { abi::fd_write(2, &iovec, 1, &mut 0) };
        }));
    }

    pub fn now() -> SystemTime {
        const REALTIME: u32 = 0;
        let mut nanos = 0;
        // SAFETY: the host writes one u64.
        let errno = unsafe { abi::clock_time_get(REALTIME, 1, &mut nanos) };
        assert!(errno == 0, "the host has no clock");
        SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos)
    }

    pub fn random(buffer: &mut [u8]) {
        // SAFETY: the host writes within the slice.
        let errno = unsafe { abi::random_get(buffer.as_mut_ptr(), buffer.len()) };
        assert!(errno == 0, "the host has no entropy");
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod imp {
    const NO_HOST: &str = "there is no wasmbus host outside Wasm";

    #[cfg(test)]
    pub(crate) use crate::tests::call;

    #[cfg(not(test))]
    pub fn call(_: &[u8]) -> Option<Vec<u8>> {
        None
    }

    pub fn read(_: usize) -> Vec<u8> {
        panic!("{NO_HOST}")
    }

    pub fn reply(_: &[u8]) {
        panic!("{NO_HOST}")
    }

    pub fn random(_: &mut [u8]) {
        panic!("{NO_HOST}")
    }

    pub fn report_panics() {}

    pub fn now() -> std::time::SystemTime {
        std::time::SystemTime::now()
    }
}
