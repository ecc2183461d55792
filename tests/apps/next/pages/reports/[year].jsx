export const getServerSideProps = async () => ({ props: {} });

export default function Report() {
  return <p>{globalThis.hold('nothing')}</p>;
}
