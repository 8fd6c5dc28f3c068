//! Opens saved binaries, both as they come and with a right checksum put before them.

#![no_main]

use ferrule_binary::container::{Saved, load, save, seal, unseal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let body = unseal(bytes).unwrap_or(bytes);
    // Taking the writer's identity from the input lets it reach the native part.
    let compiler = body.get(1..).and_then(<[u8]>::first_chunk).unwrap_or(&[0; 32]);
    if let Ok(Saved::Native { module, codes }) = load(&seal(body), compiler) {
        assert!(module.is_consistent());
        let again = load(&save(&module, &codes, compiler), compiler);
        assert_eq!(again, Ok(Saved::Native { module, codes }));
    }
});
