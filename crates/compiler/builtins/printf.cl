// What a call of printf is lowered to. `ferrule_binary::printf` describes the buffer, and `at` is
// the index of a word among its records.
#include "builtin.h"

typedef struct {
    ulong claimed, capacity, records[];
} Buffer;

HELPER global Buffer* buffer() { return (global Buffer*)__ferrule_launch()->printf_buffer; }

// A null pointer prints as nothing.
HELPER uint length_of(const char* text) {
    uint length = 0;
    if (text)
        while (text[length]) length++;
    return length;
}

ulong __printf_word(ulong at, ulong word) {
    buffer()->records[min(at, buffer()->capacity)] = word;
    return at + 1;
}

ulong __printf_begin(ulong words) {
    return __printf_word(atom_add(&buffer()->claimed, words), words);
}

// `start` is what `__printf_begin` returned, which is one word into the record.
int __printf_end(ulong start, ulong at) {
    if (!__ferrule_is_gpu()) __ferrule_print(buffer(), start - 1, at);
    return at <= buffer()->capacity ? 0 : -1;
}

// The words that `__printf_text` writes.
ulong __printf_text_words(const char* text) { return 1 + (length_of(text) + 7) / 8; }

ulong __printf_text(ulong at, const char* text) {
    uint length = length_of(text);
    at = __printf_word(at, length);
    ulong word = 0;
#pragma nounroll
    for (uint i = 0; i < length; i++) {
        word |= (ulong)(uchar)text[i] << i % 8 * 8;
        if (i % 8 == 7 || i + 1 == length) {
            at = __printf_word(at, word);
            word = 0;
        }
    }
    return at;
}
