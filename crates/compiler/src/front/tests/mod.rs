mod abi;
mod language;
mod source;
mod spirv;
