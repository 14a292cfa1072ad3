using System.Collections;
using System.Runtime.InteropServices;

namespace Corpus;

/// <summary>
/// Objects that only their COM wrappers hold. The command "collect" runs a collection and tells
/// which of them survived it.
/// </summary>
static class ComObjects
{
    sealed class Referenced;
    sealed class Released;
    sealed class ReferencedAgain;
    sealed class ReleasedInOneOfTwo;
    sealed class ReleasedInBoth;
    sealed class Tracked;

    sealed unsafe class Wrappers : ComWrappers
    {
        protected override ComInterfaceEntry* ComputeVtables(object obj, CreateComInterfaceFlags flags, out int count)
        {
            count = 0;
            return null;
        }

        protected override object CreateObject(IntPtr externalComObject, CreateObjectFlags flags) => null;

        protected override void ReleaseObjects(IEnumerable objects) { }
    }

    const int Each = 20;

    static readonly Wrappers First = new(), Second = new();
    static readonly List<WeakReference> All = [];

    [Scenario("com-objects")]
    static object Run()
    {
        for (int i = 0; i < Each; i++)
            Plant();
        Program.OnCommand = _ =>
        {
            GC.Collect();
            return Count();
        };
        return Count();
    }

    static Dictionary<string, int> Count() =>
        All.Select(weak => weak.Target?.GetType().FullName).Where(name => name != null)
            .GroupBy(name => name).ToDictionary(group => group.Key, group => group.Count());

    static T Watch<T>() where T : new()
    {
        var item = new T();
        All.Add(new WeakReference(item));
        return item;
    }

    static IntPtr Wrap(Wrappers wrappers, object item) =>
        wrappers.GetOrCreateComInterfaceForObject(item, CreateComInterfaceFlags.TrackerSupport);

    static void Plant()
    {
        Wrap(First, Watch<Referenced>());
        Marshal.Release(Wrap(First, Watch<Released>()));

        object item = Watch<ReferencedAgain>();
        Marshal.Release(Wrap(First, item));
        Wrap(First, item);

        item = Watch<ReleasedInOneOfTwo>();
        Marshal.Release(Wrap(First, item));
        Wrap(Second, item);

        item = Watch<ReleasedInBoth>();
        Marshal.Release(Wrap(First, item));
        Marshal.Release(Wrap(Second, item));

        LeaveToTracker(Wrap(First, Watch<Tracked>()));
    }

    /// <summary>Trades the COM reference for one of IReferenceTrackerTarget, which is counted apart.</summary>
    static unsafe void LeaveToTracker(IntPtr unknown)
    {
        const int QueryInterface = 0, AddRefFromReferenceTracker = 3;
        var id = new Guid("64bd43f8-bfee-4ec4-b7eb-2935158dae21");
        IntPtr target;

        Marshal.ThrowExceptionForHR(
            ((delegate* unmanaged<IntPtr, Guid*, IntPtr*, int>)(*(void***)unknown)[QueryInterface])(unknown, &id, &target));
        ((delegate* unmanaged<IntPtr, uint>)(*(void***)target)[AddRefFromReferenceTracker])(target);
        Marshal.Release(target);
        Marshal.Release(unknown);
    }
}
