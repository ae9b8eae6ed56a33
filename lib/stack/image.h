/* A module's unwind data, in place or copied. Signal-safe. */
#ifndef JTS_STACK_IMAGE_H
#define JTS_STACK_IMAGE_H

#include "base/reader.h"

typedef struct jts_image {
    const uint8_t *bytes;
    size_t size;
    jts_addr address; /* where the first byte is loaded */
    jts_addr index;   /* the address of .eh_frame_hdr or .ARM.exidx */
    size_t index_size;
} jts_image;

/* From `address` to the image's end; overrun if the address is outside it. */
static inline jts_reader jts_image_at(const jts_image *image, jts_addr address)
{
    jts_reader in = jts_reader_over(image->bytes, image->size);
    jts_get(&in, address - image->address);
    return in;
}

static inline jts_addr jts_image_address(const jts_image *image, const jts_reader *in)
{
    return image->address + (size_t)(in->at - image->bytes);
}

#endif
