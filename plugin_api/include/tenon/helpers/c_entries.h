// For a device that has only a C compiler. Three helpers make a "compiler" table of it:
//
//  - tenon/helpers/c_prelude.c is the table's `prelude`.
//  - This header is for `compile`. Preprocess the source (`cc -E`), append what
//    tenon_c_write_entries() writes, and build the two together as C11.
//  - tenon/helpers/c_blocks.h is for `get_function` and `launch`.
//
// C cannot call a function whose parameters are known only at run time. So each kernel gets an
// entry of one fixed type, which unpacks the arguments and loops over the threads of a block.
#ifndef TENON_HELPERS_C_ENTRIES_H_
#define TENON_HELPERS_C_ENTRIES_H_

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// The kernel NAME is exported as a tenon_c_kernel, whose symbol is this and then NAME.
#define TENON_C_KERNEL_PREFIX "tn_kernel_of_"

// ---- Private ----

typedef struct tenon_c_text {
  const char* at;
  int length;  // 0 at the end of the source.
} tenon_c_text;

static inline bool tenon_c_is(tenon_c_text text, const char* word) {
  return (size_t)text.length == strlen(word) && strncmp(text.at, word, strlen(word)) == 0;
}

static inline bool tenon_c_is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$' || c == '\\' || (unsigned char)c >= 0x80;
}

// The word, literal or sign that follows `before`. Lines that begin with # are passed over.
static inline tenon_c_text tenon_c_token_after(tenon_c_text before) {
  const char* at = before.at + before.length;
  for (at += strspn(at, " \t\r\n\f\v"); *at == '#'; at += strspn(at, " \t\r\n\f\v")) {
    at += strcspn(at, "\n");
  }
  const char* end = at;
  if (*at == '"' || *at == '\'') {
    for (++end; *end != '\0' && *end != *at; ++end) end += end[0] == '\\' && end[1] != '\0';
  } else {
    while (tenon_c_is_in_word(end[0]) && tenon_c_is_in_word(end[1])) ++end;
  }
  const tenon_c_text token = {at, (int)(end - at) + (*end != '\0')};
  return token;
}

// The same, but what is in round or square brackets comes as one item, with them.
static inline tenon_c_text tenon_c_item_after(tenon_c_text before) {
  tenon_c_text item = tenon_c_token_after(before);
  int depth = 0;
  for (tenon_c_text token = item; token.length != 0; token = tenon_c_token_after(token)) {
    depth += (*token.at == '(' || *token.at == '[') - (*token.at == ')' || *token.at == ']');
    item.length = (int)(token.at - item.at) + token.length;
    if (depth <= 0) break;
  }
  return item;
}

// Finds the type of the parameter that follows `*before`, a bracket or a comma, and moves that on.
// Its length is 0 if there is none.
static inline tenon_c_text tenon_c_next_type(tenon_c_text* before) {
  static const tenon_c_text kPointer = {"void*", 5};
  tenon_c_text type = {before->at + before->length, 0};
  if (*before->at == ')') return type;
  bool is_pointer = false;
  tenon_c_text item = tenon_c_item_after(*before);
  for (type.at = item.at; !strchr(",)", *item.at); item = tenon_c_item_after(item)) {
    if (tenon_c_is(item, "__attribute__")) {
      item = tenon_c_item_after(item);
    } else {
      is_pointer = is_pointer || strchr("*[(", *item.at);
      type.length = (int)(item.at - type.at);  // The last item is the parameter's name.
    }
  }
  *before = item;
  return is_pointer ? kPointer : type;
}

// Writes `pattern`, with `name` for each @ and `index` for each #.
static inline void tenon_c_write(FILE* out, const char* pattern, tenon_c_text name, int index) {
  for (; *pattern != '\0'; ++pattern) {
    if (*pattern == '@') {
      fprintf(out, "%.*s", name.length, name.at);
    } else if (*pattern == '#') {
      fprintf(out, "%d", index);
    } else {
      fputc(*pattern, out);
    }
  }
}

// Writes it for each of `parameters`, with the type for @, and returns how many there are.
static inline int tenon_c_write_each(FILE* out, const char* pattern, const char* between,
                                     tenon_c_text parameters) {
  tenon_c_text before = {parameters.at, 1};
  for (int index = 0;; ++index) {
    const tenon_c_text type = tenon_c_next_type(&before);
    if (type.length == 0) return index;
    fputs(index == 0 ? "" : between, out);
    tenon_c_write(out, pattern, type, index);
  }
}

static inline void tenon_c_write_loop(FILE* out, tenon_c_text name, tenon_c_text parameters) {
  tenon_c_write(out,
                "for (; tn_z < tn_here.block_size[2]; ++tn_z, tn_y = 0)\n"
                "for (; tn_y < tn_here.block_size[1]; ++tn_y, tn_x = 0)\n"
                "for (; tn_x < tn_here.block_size[0]; ++tn_x) {\n"
                "  tn_become(tn_x, tn_y, tn_z, 0);\n"
                "  @(",
                name, 0);
  tenon_c_write_each(out, "tn_#.value", ", ", parameters);
  fputs(");\n  if (tn_has_waited) return;\n}\n", out);
}

static inline void tenon_c_write_entry(FILE* out, tenon_c_text threads, tenon_c_text name,
                                       tenon_c_text parameters) {
  fprintf(out, "\n# 1 \"<entry of %.*s>\"\n", name.length, name.at);
  tenon_c_write(out, "static void tn_run_@(void* const* tn_args, tn_place* tn_from) {\n", name, 0);
  // An argument need not be aligned, so it is read as bytes.
  const int count = tenon_c_write_each(out,
                                       "struct tn_bytes_# { char bytes[sizeof(@)]; };\n"
                                       "union { struct tn_bytes_# bytes; @ value; } tn_# =\n"
                                       "    {*(const struct tn_bytes_#*)tn_args[#]};\n",
                                       "", parameters);
  // The masks change nothing. They show the compiler that a 32-bit index does not wrap around,
  // which GCC must know to vectorize. Only a very long grid needs the second loop.
  fputs(
      "tn_enter_block(tn_from);\n"
      "tn_u32 tn_x = tn_from->thread[0] & 1023, tn_y = tn_from->thread[1];\n"
      "tn_u32 tn_z = tn_from->thread[2];\n"
      "if (tn_here.grid_size[0] <= 0x100000) {\n"
      "tn_here.block[0] &= 0xfffff;\n",
      out);
  tenon_c_write_loop(out, name, parameters);
  fputs("} else {\n", out);
  tenon_c_write_loop(out, name, parameters);
  tenon_c_write(out, "}}\nconst tn_kernel " TENON_C_KERNEL_PREFIX "@ = {tn_run_@, ", name, 0);
  tenon_c_write(out, "@, #, (const tn_u32[]){", threads, count);
  tenon_c_write_each(out, "sizeof(@), ", "", parameters);
  fputs("0}};\n", out);
}

// ---- Public ----

// Writes an entry for each kernel that `preprocessed` defines. What it writes needs no
// preprocessing. Source that is no C gives entries that do not build, or none.
static inline void tenon_c_write_entries(FILE* out, const char* preprocessed) {
  tenon_c_text item = {preprocessed, 0};
  while ((item = tenon_c_token_after(item)).length != 0) {
    if (!tenon_c_is(item, "tn_kernel_follows")) continue;
    // What follows is: [sizeof(THREADS) > 0]; ... NAME(PARAMETERS) {
    const tenon_c_text threads = tenon_c_item_after(tenon_c_token_after(tenon_c_token_after(item)));
    item = tenon_c_item_after(tenon_c_item_after(item));
    tenon_c_text name = item;
    tenon_c_text parameters = {item.at, 0};
    tenon_c_text next = tenon_c_item_after(item);
    for (; !strchr("{;", *next.at); item = next, next = tenon_c_item_after(item)) {
      if (*next.at != '(' || tenon_c_is(item, "__attribute__")) continue;
      name = item;
      parameters = next;
    }
    if (*next.at == '{' && parameters.length != 0) {
      tenon_c_write_entry(out, threads, name, parameters);
    }
  }
}

#endif  // TENON_HELPERS_C_ENTRIES_H_
