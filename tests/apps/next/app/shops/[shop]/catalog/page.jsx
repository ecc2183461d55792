function Row({ id }) {
  return (
    <li>
      <a href={`/items/${id}`}>Item {id}</a>
    </li>
  );
}

export default function Catalog() {
  return (
    <ul>
      {Array.from({ length: 10000 }, (_, id) => (
        <Row key={id} id={id} />
      ))}
    </ul>
  );
}
