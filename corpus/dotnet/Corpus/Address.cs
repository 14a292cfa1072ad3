using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;
using System.Text.Json.Serialization;

namespace Corpus;

/// <summary>
/// An answer that is printed as "0x...": where the object lies when the answers are written.
/// It does not keep the object alive.
/// </summary>
[JsonConverter(typeof(Converter))]
sealed class Address(object target)
{
    readonly GCHandle handle = GCHandle.Alloc(target, GCHandleType.WeakTrackResurrection);

    /// <summary>Where the object lies until the next collection.</summary>
    public static long Now(object target) => Unsafe.As<object, long>(ref target);

    sealed class Converter : JsonConverter<Address>
    {
        public override Address Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) =>
            throw new NotSupportedException();

        public override void Write(Utf8JsonWriter writer, Address value, JsonSerializerOptions options)
        {
            var target = value.handle.Target ?? throw new InvalidOperationException("collected too early");
            writer.WriteStringValue($"0x{Now(target):x}");
        }
    }
}
