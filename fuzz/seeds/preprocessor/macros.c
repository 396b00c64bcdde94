#pragma once
#define CAT(a, b) a##b
#define STR(x) #x
#define ALL(f, ...) f(0 __VA_OPT__(,) __VA_ARGS__)
#define NAME STR(a.h)
#include NAME
#if defined(CAT) && CAT(1, 0u) << 2 >= 0x10 / (3 % 2) ? 'a' != L'\n' : -~!1
#include_next <b.h>
#elif __has_include("c.h") || __has_attribute(x) || ALL(CAT, 1) * 1'000ll
#elifndef STR
#else
#undef CAT
#endif
/* a */ %:ifdef A ??/
 // b \
const char *s = R"x(#include "no.h")x"; _Pragma("push_macro(\"A\")") asm(".incbin \"d.bin\"");
#embed "e.bin"
#endif
