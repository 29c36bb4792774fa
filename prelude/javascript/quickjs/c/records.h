// A plain object has no use for the union at its end, so one from a reply keeps its properties there. That saves an
// allocation, and a quarter of the memory of a usual row.

static bool has_inline_properties(JSObject *object)
{
    return (void *)object->prop == &object->u;
}

// Inline properties move out as soon as their number changes.
static JSProperty *realloc_properties(JSContext *ctx, JSObject *object, size_t bytes)
{
    if (!has_inline_properties(object))
        return js_realloc(ctx, object->prop, bytes);
    JSProperty *moved = js_malloc(ctx, bytes);
    if (moved)
        memcpy(moved, object->prop, min_uint32(bytes, sizeof(JSProperty) * object->shape->prop_count));
    return moved;
}
