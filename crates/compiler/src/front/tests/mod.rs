mod language;
mod source;
mod spirv;
