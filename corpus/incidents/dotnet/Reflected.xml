<!-- What the service finds by reflection, and so NativeAOT must keep. -->
<linker>
  <assembly fullname="Service" />
  <assembly fullname="System.Private.CoreLib">
    <type fullname="System.Threading.Lock" />
  </assembly>
</linker>
